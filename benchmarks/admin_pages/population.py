"""A large site as PrimeHub would have stored it. It is the same on every run."""

from graphql_api.base.documents import Document
from graphql_api.install.realm import EVERYONE, REALM

NAMESPACE = "hub"
LARGE_GROUP = "large-lab"
LARGE_GROUP_SIZE = 250

_GROUPS, _USERS = 200, 2000
_INSTANCE_TYPES, _IMAGES, _DATASETS = 100, 200, 200
_LONGEST = 255  # What Keycloak allows for any name.

_ODD_GROUPS = ("視覺實驗室", "Группа речи", "مختبر اللغة", "भाषा दल", "R&D #1 (50%) 🚀")
_ODD_USERS = ("山田太郎", "наталья", "محمد", "δημήτρης", "김민준", "zoë@example.org")


def _names(odd: tuple[str, ...], prefix: str, count: int) -> list[str]:
    names = [*odd, prefix.ljust(_LONGEST, "x"), "長" * _LONGEST]
    return names + [f"{prefix}-{number:04}" for number in range(len(names), count)]


GROUP_NAMES = [*_names(_ODD_GROUPS, "team", _GROUPS - 1), LARGE_GROUP]
USERNAMES = _names(_ODD_USERS, "user", _USERS)
INSTANCE_TYPE_NAMES = [f"size-{number:03}" for number in range(_INSTANCE_TYPES)]
IMAGE_NAMES = [*(f"image-{number:03}" for number in range(_IMAGES - 1)), "image".ljust(200, "x")]
DATASET_NAMES = [f"data-{number:03}" for number in range(_DATASETS)]

# The administrator is added to these, so that `me` has something to show.
ADMINISTRATOR_GROUPS = GROUP_NAMES[:3]
GLOBAL_ROLES = [
    *(f"it:{name}" for name in INSTANCE_TYPE_NAMES[-3:]),
    *(f"img:{name}" for name in IMAGE_NAMES[-5:]),
    *(f"ds:{name}" for name in DATASET_NAMES[-2:]),
]


def roles() -> list[Document]:
    by_prefix = {
        "it": INSTANCE_TYPE_NAMES,
        "img": IMAGE_NAMES,
        "ds": DATASET_NAMES,
        "ds:rw": DATASET_NAMES,
    }
    return [{"name": f"{prefix}:{name}"} for prefix, names in by_prefix.items() for name in names]


def groups() -> list[Document]:
    return [_group(number, name) for number, name in enumerate(GROUP_NAMES)]


def users() -> list[Document]:
    return [_user(number, name) for number, name in enumerate(USERNAMES)]


def definitions() -> list[Document]:
    return [
        *map(_instance_type, range(_INSTANCE_TYPES)),
        *map(_image, range(_IMAGES)),
        *map(_dataset, range(_DATASETS)),
    ]


def secrets() -> list[Document]:
    return [
        {
            "metadata": {"name": f"gitsync-secret-key-{number}", "namespace": NAMESPACE},
            "type": "Opaque",
            "stringData": {"ssh": "not a real key"},
        }
        for number in range(10)
    ]


def _group(number: int, name: str) -> Document:
    def some(prefix: str, names: list[str], offsets: range) -> list[str]:
        return [f"{prefix}:{names[(number + offset) % len(names)]}" for offset in offsets]

    attributes = {
        "displayName": name.upper(),
        "admins": USERNAMES[number],
        "quota-cpu": str(1 + number % 8),
        "quota-gpu": str(number % 3),
        "quota-memory": "16G",
        "project-quota-cpu": "64",
        "project-quota-gpu": "8",
        "project-quota-memory": "256G",
    }
    return {
        "name": name,
        "path": f"/{name}",
        "attributes": {key: [value] for key, value in attributes.items()},
        "realmRoles": [
            *some("it", INSTANCE_TYPE_NAMES, range(3)),
            *some("img", IMAGE_NAMES, range(4)),
            *some("ds", DATASET_NAMES, range(2)),
            *some("ds:rw", DATASET_NAMES, range(2, 3)),
        ],
    }


def _user(number: int, username: str) -> Document:
    small = GROUP_NAMES[:-1]
    joined = [EVERYONE, small[number % len(small)], small[(number + 50) % len(small)]]
    if number < LARGE_GROUP_SIZE:
        joined.append(LARGE_GROUP)
    return {
        "username": username,
        "enabled": True,
        "email": f"person{number}@example.org",
        "firstName": username,
        "lastName": f"Family {number}",
        "groups": [f"/{name}" for name in joined],
        "realmRoles": [f"default-roles-{REALM}"],
    }


def _instance_type(number: int) -> Document:
    spec = {"limits.cpu": 1 + number % 16, "limits.memory": f"{2 + number % 30}G"}
    spec["limits.nvidia.com/gpu"] = number % 3
    return definition("InstanceType", INSTANCE_TYPE_NAMES[number], spec)


def _image(number: int) -> Document:
    url = f"registry.example.com/base/notebook:v{number}"
    spec = {"type": "both", "url": url, "urlForGpu": f"{url}-gpu"}
    return definition("Image", IMAGE_NAMES[number], spec)


def _dataset(number: int) -> Document:
    name = DATASET_NAMES[number]
    specs: list[Document] = [
        {"type": "nfs", "nfs": {"server": "nfs.example.com", "path": f"/exports/{name}"}},
        {"type": "hostPath", "hostPath": {"path": f"/mnt/{name}"}},
        {"type": "env", "variables": {"BUCKET": name}},
        {"type": "pv", "pv": {"provisioning": "manual"}},
    ]
    return definition("Dataset", name, {**specs[number % len(specs)], "volumeName": name})


def definition(kind: str, name: str, spec: Document) -> Document:
    return {
        "apiVersion": "primehub.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {"displayName": f"{name} 共用", "description": f"What {name} is for", **spec},
    }
