"""A pod's volumes, mounts and symbolic links. No I/O."""

import json
import posixpath
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from graphql_api.base.documents import Document
from graphql_api.base.names import digest
from graphql_api.pods.template import HOME, Attachment

SCRATCH_HOME = "scratch"

_SCRATCH: Document = {"emptyDir": {}}
# The default of 64 MiB is too small for PyTorch's data loaders.
_SHARED_MEMORY: Document = {"emptyDir": {"medium": "Memory"}}

_sorted_json = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class Files:
    volumes: list[Document]
    mounts: list[Document]
    # A script that makes the links, or None if there are none.
    link_script: str | None


def lay_out(
    attachments: Sequence[Attachment], roles: Collection[str], claims: Mapping[str, str]
) -> Files:
    """`claims` gives the local name of each claim that has to be mirrored."""
    # By path: the volume's name, its source, and whether it is read-only.
    places = {"/dev/shm": ("shm", _SHARED_MEMORY, False), HOME: (SCRATCH_HOME, _SCRATCH, False)}
    links = {link: target for each in attachments for link, target in each.links.items()}
    for each in attachments:
        if source := _source(each, claims):
            # One volume for each backing store: a kubelet hangs on a claim that is listed twice.
            name = f"data-{digest(_sorted_json(source))}"
            places[each.mount_path] = (name, source, not each.may_write(roles))
    for folder in sorted({posixpath.dirname(link) for link in links} - {"/"}):
        # A link needs a folder that any user can write to, and that outlives the init container.
        if not any(f"{folder}/".startswith(f"{path}/") for path in places):
            places[folder] = (f"links-{digest(folder)}", _SCRATCH, False)
    volumes = {name: {"name": name, **source} for name, source, _ in places.values()}
    written = {name for name, _, read_only in places.values() if not read_only}
    for name, volume in volumes.items():
        # Otherwise the kubelet would change the group of every file on it.
        if name not in written and (claim := volume.get("persistentVolumeClaim")):
            volume["persistentVolumeClaim"] = {**claim, "readOnly": True}
    return Files(
        volumes=list(volumes.values()),
        mounts=[
            {"name": name, "mountPath": path, "readOnly": read_only}
            for path, (name, _, read_only) in sorted(places.items())
        ],
        link_script=link_script(links) if links else None,
    )


def link_script(links: Mapping[str, str]) -> str:
    """It replaces an old link, never the user's own file or folder, and never fails."""
    lines = [
        'link() { [ -e "$2" ] && [ ! -L "$2" ] || { mkdir -p "${2%/*}/"; ln -sfn "$1" "$2"; }; }',
        *(f"link {shlex.quote(target)} {shlex.quote(link)}" for link, target in links.items()),
        "exit 0",
    ]
    return "\n".join(lines)


def _source(attachment: Attachment, claims: Mapping[str, str]) -> Document | None:
    if attachment.claim and attachment.claim in claims:
        return {"persistentVolumeClaim": {"claimName": claims[attachment.claim]}}
    return attachment.source
