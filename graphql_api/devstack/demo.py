"""Loads the demonstration, through the public API, and makes an administrator's token."""

import asyncio
import contextlib
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import NODES, Resource
from graphql_api.base.documents import Document
from graphql_api.client.api import Client
from graphql_api.devices.sources.dra import DEVICE_CLASSES, SLICES
from graphql_api.devstack.admin import create, new_token, unless_present
from graphql_api.devstack.simulator.manifests import gpu_device_class, gpu_slices, simulated_node

_NODE_SECONDS = 60
# By name: the model, how many cards, and the MiB of each.
_FLEET = {
    "k80": ("Tesla-K80", 8, 11441),
    "p100": ("Tesla-P100-PCIE-16GB", 4, 16280),
    "t4": ("Tesla-T4", 4, 15360),
    "a100": ("NVIDIA-A100-SXM4-40GB", 4, 40960),
}
# One node offers these through DRA, and can share them.
_MIXED_CARDS = (("Tesla K80", 11441), ("Tesla V100-PCIE-32GB", 32768))
# So that a first `moorage run` needs no options, though the demonstration offers a choice.
_DEFAULTS = {"group": "vision", "instanceType": "p100", "image": "pytorch"}
_HINTS = [
    "Try next, in any other shell: {moorage} run -- echo hello",
    "Or open the playground, sign in, and run the tab LaunchJob.",
    "The users vision-user, speech-user and teaching-user have the same password.",
]


@dataclass(frozen=True)
class Demo:
    token: str
    hints: list[str]
    defaults: dict[str, str]


async def prepare(admin: Client, env: Mapping[str, str], state: Path, *, empty: bool) -> Demo:
    # It is loaded once, so that what the user changes or deletes stays so.
    loaded, declined = state / "demo-loaded", state / "demo-declined"
    if empty and not loaded.exists():
        declined.touch()
    if not (loaded.exists() or declined.exists()):
        await _load(admin, Path(env["KUBECONFIG"]), env["MOORAGE_ADMIN_PASSWORD"])
        loaded.touch()
    token = await new_token(admin, "moorage dev", ["READ", "LAUNCH", "ADMIN"])
    if not loaded.exists():
        return Demo(token, [], {})
    return Demo(token, [hint.format(moorage=_own_command()) for hint in _HINTS], _DEFAULTS)


def _own_command() -> str:
    """`scripts/run` installs it where the user's shell does not look."""
    installed = Path(sys.executable).with_name("moorage")
    return "moorage" if shutil.which("moorage") else shlex.quote(str(installed))


async def _load(admin: Client, kubeconfig: Path, password: str) -> None:
    """Safe to run again after an interruption."""
    await _add_nodes(kubeconfig)
    text = (files(__package__) / "demo.yaml").read_text(encoding="utf-8")
    applied = await admin.field(
        "mutation($text: String!) { apply(text: $text) { objects { kind name } } }", text=text
    )
    me, tree = (await admin.execute("{ me { id } quotaTree { nodes { namespaces } } }")).values()
    teams = [namespace for node in tree["nodes"] for namespace in node["namespaces"]]
    groups = [await _add_team(admin, team, me, password) for team in teams]
    for each in applied["objects"]:
        if (kind := each["kind"]) not in ("ElasticQuotaTree", "ResourceClass"):
            await admin.field(
                f"mutation($id: ID!, $data: {kind}UpdateInput!)"
                f" {{ update{kind}(where: {{id: $id}}, data: $data) {{ id }} }}",
                id=each["name"],
                data={"groups": {"connect": groups}},
            )
    await _until_nodes_take_pods(kubeconfig)


async def _add_team(admin: Client, team: str, me: Document, password: str) -> Document:
    user = await _ensure(admin, "User", "username", {"username": f"{team}-user"})
    await admin.field(
        "mutation($id: String, $password: String)"
        " { resetPassword(id: $id, password: $password) { id } }",
        id=user["id"],
        password=password,
    )
    group = {"name": team, "namespace": team, "users": {"connect": [me, user]}}
    return await _ensure(admin, "Group", "name", group)


async def _ensure(admin: Client, kind: str, key: str, data: Document) -> Document:
    with unless_present():
        return await create(admin, kind, data)
    listed = await admin.field(f"{{ {kind.lower()}s(first: 1000) {{ id {key} }} }}")
    return next({"id": each["id"]} for each in listed if each[key] == data[key])


async def _add_nodes(kubeconfig: Path) -> None:
    async with contextlib.aclosing(await Kube.connect(kubeconfig)) as kube:
        for name, (product, gpus, mib) in _FLEET.items():
            node = simulated_node(f"{name}-1", gpu_product=product, gpus=gpus, gpu_memory_mib=mib)
            await _create(kube, NODES, node)
        await _create(kube, DEVICE_CLASSES, gpu_device_class())
        mixed = await _create(kube, NODES, simulated_node("mixed-1"))
        for each in gpu_slices(mixed, _MIXED_CARDS, shareable=True):
            await _create(kube, SLICES, each)


async def _create(kube: Kube, resource: Resource, manifest: Document) -> Document:
    found = await kube.get(resource, None, manifest["metadata"]["name"])
    return found or await kube.create(resource, manifest)


async def _until_nodes_take_pods(kubeconfig: Path) -> None:
    """A new node is tainted until the control plane has seen it ready."""
    async with contextlib.aclosing(await Kube.connect(kubeconfig)) as kube:
        for _ in range(_NODE_SECONDS * 5):
            nodes, _version = await kube.list(NODES)
            if not any(node["spec"].get("taints") for node in nodes):
                return
            await asyncio.sleep(0.2)
