import pytest

from graphql_api.base.errors import BadInput
from graphql_api.catalog.claims import Storage
from graphql_api.catalog.datasets import dataset_kind
from tests.builders import cases, stored

KIND = dataset_kind(Storage("shared", default_gib=5))
PREFIX = "dataset.primehub.io/"


def created(**fields):
    return KIND.with_fields({"metadata": {"name": "sample"}}, fields)


def read(**spec):
    return KIND.read(stored(spec)).value


def test_a_new_dataset_is_stored_as_primehub_stores_it():
    manifest = created(type="nfs", nfsServer="files", nfsPath="/x", url="", mountRoot="/data/")
    nfs = {"server": "files", "path": "/x"}
    assert manifest["spec"] == {"type": "nfs", "volumeName": "sample", "nfs": nfs}
    assert manifest["metadata"]["annotations"] == {
        f"{PREFIX}homeSymlink": "false",
        f"{PREFIX}launchGroupOnly": "true",
        f"{PREFIX}mountRoot": "/data/",
    }
    assert KIND.read(manifest).value.mount_path == "/data/sample"


def test_what_is_absent_reads_as_primehub_reads_it():
    dataset = read(type="pv")
    assert (dataset.provisioning, dataset.launch_group_only) == ("auto", False)
    assert (dataset.claim, dataset.mount_path) == ("dataset-sample", "/datasets/sample")


def test_an_old_volume_name_can_be_a_host_path():
    dataset = read(type="pv", volumeName="hostpath:/srv/x")
    assert (dataset.host_path, dataset.claim) == ("/srv/x", None)
    assert dataset.mount_path == "/datasets/sample"


def test_sending_the_same_type_again_keeps_the_annotations():
    manifest = stored({"type": "pv"}, annotations={f"{PREFIX}launchGroupOnly": "true", "x": "y"})
    assert KIND.with_fields(manifest, {"type": "pv"}) == manifest


def test_variables_are_replaced_whole_and_read_as_text():
    fields = {"variables": {"PORT": 80, "TLS": True, "EMPTY": "", "__typename": "JSON"}}
    manifest = KIND.with_fields(stored({"type": "env", "variables": {"OLD": "1"}}), fields)
    assert KIND.read(manifest).value.variables == {"PORT": "80", "TLS": "true", "EMPTY": ""}


@cases(
    "spec, fields, sizes",
    {
        "its size is in GiB": ({"type": "pv"}, {"volumeSize": 20}, ["20Gi"]),
        "without one it takes the default": ({"type": "pv"}, {}, ["5Gi"]),
        "a manual one is supplied": ({"type": "pv", "pv": {"provisioning": "manual"}}, {}, []),
        "other types have none": ({"type": "env"}, {"volumeSize": -1}, []),
    },
)
def test_the_claim(spec, fields, sizes):
    claims = [each.manifest["spec"] for each in KIND.companions(read(**spec), fields)]
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": "shared"}
    assert claims == [{**common, "resources": {"requests": {"storage": size}}} for size in sizes]


def test_a_claim_cannot_be_empty():
    with pytest.raises(BadInput, match=r"^volumeSize"):
        KIND.companions(read(type="pv"), {"volumeSize": 0})


@cases("change", {"the type": {"type": "env"}, "the claim": {"volumeName": "other"}})
def test_what_cannot_change(change):
    with pytest.raises(BadInput, match="cannot change"):
        KIND.check_update(read(type="pv"), read(**{"type": "pv", **change}))


@cases(
    "fields, field",
    {
        "a type is required": ({}, "type"),
        "nfs needs a server": ({"type": "nfs", "nfsPath": "/x"}, "nfsServer"),
        "git needs a url": ({"type": "git"}, "url"),
        "a host path is absolute": ({"type": "hostPath", "hostPath": "srv"}, "hostPath"),
        "a mount root does not climb": ({"type": "pv", "mountRoot": "/a/../etc"}, "mountRoot"),
        "a volume's name is no path": ({"type": "pv", "volumeName": "../x"}, "volumeName"),
        "a variable is a scalar": ({"type": "env", "variables": {"A": [1]}}, "variables.A"),
    },
)
def test_an_error_names_the_field_of_the_api(fields, field):
    problem = KIND.read(created(**fields)).problem
    assert KIND.in_api_terms(BadInput(*problem.split(": ", 1))).field == field


def test_only_null_clears_the_variables():
    manifest = stored({"type": "env", "variables": {"1st": "kept"}})
    assert KIND.read(KIND.with_fields(manifest, {"variables": {}})).value.variables == {
        "1st": "kept"
    }
    assert KIND.read(KIND.with_fields(manifest, {"variables": None})).value.variables == {}


@pytest.mark.parametrize("root", ["/", "/opt", "/usr/local", "//home/"])
def test_a_git_dataset_may_not_hide_the_images_files(root):
    assert "would hide" in KIND.read(created(type="git", url="x", mountRoot=root)).problem
    assert KIND.read(created(type="hostPath", hostPath="/x", mountRoot=root)).problem is None
