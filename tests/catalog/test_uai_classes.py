"""UAI classes and volumes, each by itself and all together."""

import pytest

from graphql_api.base.errors import BadInput, Conflict
from graphql_api.catalog import uai_rules
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.catalog.uai_classes import UAI_CLASSES, Timeout, UaiClass, default_class
from graphql_api.catalog.uai_volumes import UAI_VOLUMES
from tests.builders import cases, stored

BROKER = {"creationClass": "users", "publicIp": True, "computeNetwork": False, "namespace": "uas"}
DEFAULT = {"default": True, "publicIp": True}


def a_class(name="sample", **spec):
    return UAI_CLASSES.read(stored({"image": "base", **spec}, name=name))


def a_volume(name="sample", **spec):
    valid = {"volumeName": name, "mountPath": f"/{name}", "source": {"emptyDir": {}}}
    return UAI_VOLUMES.read(stored(valid | spec, name=name))


def test_what_a_class_leaves_unset():
    assert a_class().value == UaiClass(
        comment="",
        default=False,
        image="base",
        instance_type="",
        volumes=(),
        namespace="user",
        priority_class_name="uai-priority",
        public_ip=False,
        opt_ports=(),
        replicas=1,
        service_account="",
        tolerations=(),
        timeout=Timeout(),
        compute_network=True,
        creation_class="",
        mount_home=False,
        mount_datasets=False,
    )


@cases(
    "spec, field, value",
    {
        "no compute network": ({"computeNetwork": False}, "compute_network", False),
        "a timeout of 0 is one": ({"timeout": {"soft": 0}}, "timeout", Timeout(soft=0)),
        "a warning at the start": (
            {"timeout": {"hard": 9, "warning": 9}},
            "timeout",
            Timeout(None, 9, 9),
        ),
        "a broker's empty timeout": ({**BROKER, "timeout": {}}, "is_broker", True),
        "volumes keep their order": ({"volumes": ["b", "a"]}, "volumes", ("b", "a")),
        "the extreme ports": ({"optPorts": [65535, 1]}, "opt_ports", (65535, 1)),
    },
)
def test_a_sound_class(spec, field, value):
    assert getattr(a_class(**spec).value, field) == value


@cases(
    "spec, problem",
    {
        "no image": ({"image": None}, "image: is missing"),
        "a warning of nothing": ({"timeout": {"soft": 9, "warning": 1}}, "timeout.warning: needs"),
        "a warning too early": (
            {"timeout": {"hard": 9, "warning": 10}},
            "timeout.warning: is above",
        ),
        "a negative timeout": ({"timeout": {"soft": -1}}, "timeout.soft: is -1"),
        "part of a second": ({"timeout": {"hard": 1.5}}, "timeout.hard: is 1.5"),
        "a broker that times out": ({**BROKER, "timeout": {"soft": 0}}, "timeout: must be empty"),
        "a broker of itself": ({"creationClass": "sample"}, "creationClass: is the class itself"),
        "a default broker": (BROKER | DEFAULT, "default: cannot be set"),
        "a private default": ({"default": True}, "publicIp: must be true"),
        "no replicas": ({"replicas": 0}, "replicas: is 0"),
        "a flag as a number": ({"replicas": True}, "replicas: is True"),
        "port 0": ({"optPorts": [0]}, "optPorts[0]: is 0"),
        "a port too high": ({"optPorts": [65536]}, "optPorts[0]: is 65536"),
        "a port twice": ({"optPorts": [80, 80]}, "optPorts[1]: 80 is listed twice"),
        "the Service's SSH port": ({"optPorts": [22]}, "optPorts[0]: 22 is taken"),
        "the pod's SSH port": ({"optPorts": [30123]}, "optPorts[0]: 30123 is taken"),
        "a volume twice": ({"volumes": ["a", "a"]}, 'volumes[1]: "a" is listed twice'),
        "a bad namespace": ({"namespace": "a.b"}, "namespace: 'a.b' is not valid"),
        "a bad priority class": ({"priorityClassName": "a_b"}, "priorityClassName: 'a_b'"),
        "a bad account": ({"serviceAccount": "A"}, "serviceAccount: 'A'"),
        "a toleration of nothing": ({"tolerations": [{}]}, "tolerations[0].key: is missing"),
    },
)
def test_a_malformed_class(spec, problem):
    assert a_class(**spec).problem.startswith(f"spec.{problem}")


@cases(
    "spec, words",
    {
        "a usual broker": ({**BROKER, "replicas": 3}, []),
        "a usual timeout": ({"timeout": {"soft": 1, "hard": 2}}, []),
        "soft at hard": ({"timeout": {"soft": 2, "hard": 2}}, ["timeout.soft"]),
        "replicas for a user": ({"replicas": 2}, ["replicas"]),
        "a bare broker": ({"creationClass": "users"}, ["publicIp", "computeNetwork", "uas"]),
    },
)
def test_warnings(spec, words):
    warnings = UAI_CLASSES.warnings(a_class(**spec).value)
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))


def test_readers_agree_on_one_default():
    classes = [a_class("c", **DEFAULT), a_class("b", **DEFAULT), a_class("a", default=True)]
    assert default_class(classes) == default_class(reversed(classes)) == "b"
    assert default_class([a_class()]) is None


@pytest.mark.parametrize(
    "source",
    [
        {"hostPath": {"path": "/lus", "type": "DirectoryOrCreate"}},
        {"secret": {"secretName": "s", "defaultMode": 384, "items": [{"key": "k", "path": "p"}]}},
        {"csi": {"driver": "d", "readOnly": False, "volumeAttributes": {"own_key": "kept"}}},
        {"projected": {"sources": [{"configMap": {"name": "c"}}]}},
    ],
    ids=lambda source: next(iter(source)),
)
def test_a_source_is_kept_as_it_is(source):
    assert a_volume(source=source).value.source == source


@cases(
    "spec, problem",
    {
        "a name of digits": ({"volumeName": "12"}, "volumeName: is all digits"),
        "a hyphen at the end": ({"volumeName": "a-"}, "volumeName: 'a-'"),
        "a relative path": ({"mountPath": "lus"}, "mountPath: is 'lus'"),
        "the root": ({"mountPath": "//."}, "mountPath: would hide"),
        "no source": ({"source": {}}, "source: must have exactly one"),
        "two sources": ({"source": {"emptyDir": {}, "nfs": {}}}, "source: must have exactly one"),
        "a name is no source": ({"source": {"name": "a"}}, "source: must have exactly one"),
        "snake case": ({"source": {"host_path": {}}}, "source.host_path: is not known"),
        "an unknown key": ({"source": {"nfs": {"host": "h"}}}, "source.nfs.host: is not known"),
        "a missing key": ({"source": {"secret": {}}}, "source.secret.secretName: is missing"),
        "text for a source": ({"source": {"emptyDir": ""}}, "source.emptyDir: is missing"),
        "a mode as octal digits": (
            {"source": {"secret": {"defaultMode": 600}}},
            "source.secret.defaultMode: is 600",
        ),
        "an unknown type of host path": (
            {"source": {"hostPath": {"path": "/a", "type": "Folder"}}},
            "source.hostPath.type: is",
        ),
    },
)
def test_a_malformed_volume(spec, problem):
    assert a_volume(**spec).problem.startswith(f"spec.{problem}")


VOLUMES = [a_volume("a"), a_volume("b"), a_volume("twin", mountPath="//a/./"), a_volume("0")]
CLASSES = [
    a_class("users", volumes=["a", "b"], instanceType="small"),
    a_class("broker", **BROKER),
    a_class("spare"),
    a_class("broken", volumes=["b"], creationClass="broken"),
]
OTHERS = [
    (IMAGES, IMAGES.read(stored({"url": "u"}, name="base"))),
    *((UAI_VOLUMES, each) for each in VOLUMES),
    *((UAI_CLASSES, each) for each in CLASSES),
]


def find(kind, name):
    return next((each for of, each in OTHERS if of is kind and each.name == name), None)


def problem_of(check, *arguments):
    try:
        check(*arguments)
    except (BadInput, Conflict) as error:
        return str(error)
    return "none"


@cases(
    "new, problem",
    {
        "all is there": (a_class(volumes=["twin", "b"], **BROKER), "none"),
        "no such image": (a_class(image="x"), 'spec.image: there is no image "x"'),
        "no such size": (a_class(instanceType="x"), "spec.instanceType: there is no"),
        "no such volume": (a_class(volumes=["a", "x"]), "spec.volumes[1]: there is no"),
        "no such class": (a_class(creationClass="x"), "spec.creationClass: there is no"),
        "a malformed volume": (a_class(volumes=["0"]), "is malformed"),
        "one path, spelt two ways": (a_class(volumes=["a", "twin"]), "both mounted at /a"),
        "a broker of brokers": (a_class(creationClass="broker"), "is a broker too"),
        "by a later edit": (a_class("users", creationClass="spare"), 'the UAI class "broker"'),
    },
)
def test_a_class_among_the_rest(new, problem):
    assert problem in problem_of(uai_rules.check_class, new, CLASSES, find)


@cases(
    "new, problem",
    {
        "it keeps its own name": (a_volume("a", readOnly=True), "none"),
        "a path shared outside any class": (a_volume("twin", mountPath="/b"), "none"),
        "a name that is taken": (a_volume("b", volumeName="a"), 'volumeName: "a" is taken'),
        "a path taken in a class": (a_volume("b", mountPath="/a/"), 'in the UAI class "users"'),
    },
)
def test_a_volume_among_the_rest(new, problem):
    assert problem in problem_of(uai_rules.check_volume, new, VOLUMES, CLASSES)


@cases(
    "kind, name, problem",
    {
        "an image": (IMAGES, "base", 'classes "broken", "broker", "spare", "users";'),
        "an instance type": (INSTANCE_TYPES, "small", 'class "users";'),
        "a malformed class counts": (UAI_VOLUMES, "b", 'classes "broken", "users";'),
        "a creation class": (UAI_CLASSES, "users", 'class "broker";'),
        "a class does not hold itself": (UAI_CLASSES, "broken", "none"),
        "the name of another kind": (IMAGES, "small", "none"),
    },
)
def test_what_cannot_be_deleted(kind, name, problem):
    assert problem in problem_of(uai_rules.check_unused, kind, name, CLASSES)
