"""UAI volumes: what a UAI class can mount, and where."""

import posixpath
from dataclasses import dataclass

from graphql_api.backends.resources import moorage_resource
from graphql_api.base.documents import Document
from graphql_api.base.names import DNS_LABEL
from graphql_api.catalog.volume_sources import decode_source
from graphql_api.definitions.kind import Kind
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf, texts

_SPEC = {**texts("volumeName", "mountPath"), "source": Leaf.ANY, "readOnly": Leaf.ANY}


@dataclass(frozen=True, kw_only=True)
class UaiVolume:
    volume_name: str
    mount_path: str
    # One key, such as `hostPath`, as in a pod's `volumes`.
    source: Document
    read_only: bool

    @property
    def place(self) -> str:
        """The same for every spelling of the mount path."""
        return posixpath.normpath(f"/{self.mount_path.lstrip('/')}")


def _decode(manifest: Reader) -> UaiVolume:
    spec = manifest.at("spec")
    name, path = spec.at("volumeName"), spec.at("mountPath")
    volume = UaiVolume(
        volume_name=name.required("give it a name within the pod").name(DNS_LABEL),
        mount_path=path.required("say where it is mounted").absolute_path(),
        source=decode_source(spec.at("source")),
        read_only=spec.at("readOnly").flag(),
    )
    if volume.volume_name.isdigit():
        raise name.error("is all digits; add a letter")
    if volume.place == "/":
        raise path.error("would hide the whole image; choose a path below /")
    return volume


UAI_VOLUMES = Kind(
    resource=moorage_resource("UAIVolume", "uaivolumes"),
    noun="UAI volume",
    is_optional=True,
    spec=_SPEC,
    paths={key: ("spec", key) for key in _SPEC},
    decode=_decode,
)
