"""Where each kind of dataset appears in a pod. The link script runs in a real shell."""

import shlex
import subprocess

import pytest

from graphql_api.catalog.claims import Storage
from graphql_api.catalog.datasets import dataset_kind
from graphql_api.pods.attachments import dataset_attachment
from tests.builders import cases, stored
from tests.pods.test_manifest import built

KIND = dataset_kind(Storage(None, 1))
PV = {"type": "pv", "volumeName": "test"}
GIT = {"type": "git", "url": "example.com/team/repo"}
NFS = {"type": "nfs", "volumeName": "test", "nfs": {"server": "files", "path": "/"}}
HOST = {"type": "hostPath", "volumeName": "test", "hostPath": {"path": "/srv"}}
LINKED, MOVED = {"homeSymlink": "true"}, {"mountRoot": "/foo/bar"}
HOME = "/home/jovyan"


def pod_with(spec, notes):
    annotations = {f"dataset.primehub.io/{key}": value for key, value in notes.items()}
    dataset = KIND.read(stored(spec, annotations=annotations)).value
    attachment = dataset_attachment(dataset, ("read",), None)
    return built(command="ls", attachments=(attachment,))[1]


def run_links(pod, root):
    """Stands `root` in for /, with a folder for each mount, and runs the init container there."""
    for mount in pod["containers"][0]["volumeMounts"]:
        (root / mount["mountPath"].lstrip("/")).mkdir(parents=True, exist_ok=True)
    for container in pod.get("initContainers", ()):
        shell, flag, script = container["command"]
        define, *calls, end = script.replace("$$", "$").split("\n")
        moved = (shlex.join(["link", *(f"{root}{p}" for p in shlex.split(c)[1:])]) for c in calls)
        subprocess.run([shell, flag, "\n".join([define, *moved, end])], check=True, cwd=root)


@cases(
    "spec, notes, data, also_at",
    {
        "pv": (PV, {}, "/datasets/test", [f"{HOME}/datasets/test"]),
        "pv, manual": (PV | {"pv": {"provisioning": "manual"}}, {}, "/datasets/test", []),
        "pv with a link": (PV, LINKED, "/datasets/test", [f"{HOME}/test"]),
        "pv with a root": (PV, MOVED, "/foo/bar/test", []),
        "pv with both": (PV, LINKED | MOVED, "/foo/bar/test", [f"{HOME}/test"]),
        "git": (GIT, {}, "/gitsync/sample/sample", ["/datasets/sample"]),
        "git with a secret": (
            GIT | {"gitsync": {"secret": "key"}},
            {"gitSyncRoot": "/sync", "gitSyncHostRoot": "/var/git", "primehub-gitsync": "true"},
            "/sync/sample/sample",
            ["/datasets/sample"],
        ),
        "git with a link": (
            GIT,
            LINKED,
            "/gitsync/sample/sample",
            ["/datasets/sample", f"{HOME}/sample"],
        ),
        "git with a root": (GIT, MOVED, "/gitsync/sample/sample", ["/foo/bar/sample"]),
        "git with both": (
            GIT,
            LINKED | MOVED,
            "/gitsync/sample/sample",
            ["/foo/bar/sample", f"{HOME}/sample"],
        ),
        "git in the home": (
            GIT,
            LINKED | {"mountRoot": HOME},
            "/gitsync/sample/sample",
            [f"{HOME}/sample"],
        ),
        "nfs": (NFS, LINKED, "/datasets/test", [f"{HOME}/test"]),
        "hostPath": (HOST, LINKED, "/datasets/test", [f"{HOME}/test"]),
        "a root that a shell would trip on": (
            PV,
            LINKED | {"mountRoot": "/it's $(touch x) `y`"},
            "/it's $(touch x) `y`/test",
            [f"{HOME}/test"],
        ),
    },
)
def test_a_datasets_files_are_where_they_are_promised(tmp_path, spec, notes, data, also_at):
    pod = pod_with(spec, notes)
    mounts = {m["mountPath"]: m for m in pod["containers"][0]["volumeMounts"]}
    assert data in mounts or data.rpartition("/")[0] in mounts
    run_links(pod, tmp_path)
    (folder := tmp_path / data.lstrip("/")).mkdir(exist_ok=True)
    (folder / "file").write_text("found")

    assert [(tmp_path / f"{p[1:]}/file").read_text() for p in also_at] == ["found"] * len(also_at)
    assert not (tmp_path / "x").exists()
    # So that it works without root, each link lies in a volume that the pod may write to.
    for link in filter(lambda path: path.is_symlink(), tmp_path.rglob("*")):
        assert mounts["/" + str(link.parent.relative_to(tmp_path))]["readOnly"] is False


def test_an_env_dataset_gives_its_variables_bare_and_prefixed():
    pod = pod_with({"type": "env", "variables": {"MYSQLDB": "mine", "1st": "x"}}, {})
    variables = {each["name"]: each["value"] for each in pod["containers"][0]["env"]}
    assert (
        variables.items()
        >= {"MYSQLDB": "mine", "SAMPLE_MYSQLDB": "mine", "SAMPLE_1ST": "x"}.items()
    )
    assert "1st" not in variables
    assert "initContainers" not in pod


@pytest.mark.parametrize("in_the_way", ["a folder", "an old link", "a home that is a file"])
def test_what_is_in_a_links_way_never_fails_the_pod_or_loses_files(tmp_path, in_the_way):
    pod, place = pod_with(PV, LINKED), tmp_path / "home/jovyan/test"
    place.parent.mkdir(parents=True)
    if in_the_way == "a folder":
        place.mkdir()
    elif in_the_way == "an old link":
        place.symlink_to("gone")
    else:
        place.parent.rmdir()
        place.parent.touch()
        mounts = pod["containers"][0]["volumeMounts"]
        pod["containers"][0]["volumeMounts"] = [m for m in mounts if m["mountPath"] != HOME]
    run_links(pod, tmp_path)

    assert place.is_symlink() is (in_the_way == "an old link")
    assert in_the_way != "a folder" or list(place.iterdir()) == []
    assert in_the_way != "an old link" or place.resolve() == tmp_path / "datasets/test"
