"""Images: what a container runs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from graphql_api.backends.resources import SECRETS
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_NAME, NameRule
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.definitions.kind import (
    COMMON_PATHS,
    Definition,
    Fields,
    Kind,
    Reference,
    check_common,
)
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf, texts

LOGIN_DEFAULT = "loginDefault"

_BOTH = "both"
_TYPES = ("cpu", "gpu", _BOTH)
_REFERENCE = NameRule(
    r"(?!.*://)[A-Za-z0-9\[][-A-Za-z0-9_.:/@+\[\]]*",
    512,
    "characters, like 'registry.example.com/team/image:tag', with no spaces and no 'https://'",
)

_TAG = NameRule(
    r"[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}|sha256:[0-9a-f]{64}",
    128,
    "characters, like 'v2' or 'sha256:...'",
)


@dataclass(frozen=True)
class Image:
    type: str
    url: str
    url_for_gpu: str
    pull_secret: str
    group_name: str
    allows_other_tags: bool = False
    is_login_default: bool = False

    def reference(self, *, for_gpu: bool, tag: str | None = None) -> str:
        """With `tag`, another tag or digest of the same repository."""
        url = self.url_for_gpu if for_gpu else self.url
        if tag is None:
            return url
        if not self.allows_other_tags:
            raise BadInput("imageTag", "needs an image that has allowOtherTags; ask its admin")
        repository = re.sub(r":[^/:]*$", "", url.partition("@")[0])
        return f"{repository}{'@' if ':' in _TAG.check('imageTag', tag) else ':'}{tag}"


def default_login_image(images: Iterable[Definition[Image]]) -> str | None:
    """Where several claim it, as after kubectl, the first by name."""
    claiming = (each.name for each in images if each.value and each.value.is_login_default)
    return min(claiming, default=None)


def _decode(manifest: Reader) -> Image:
    spec = manifest.at("spec")
    check_common(spec)
    image_type = spec.at("type").choice(_TYPES, default=_BOTH)
    url = spec.at("url").required("say where the image is pulled from").name(_REFERENCE)
    url_for_gpu = spec.at("urlForGpu").name(_REFERENCE)
    return Image(
        type=image_type,
        url=url,
        url_for_gpu=url_for_gpu if url_for_gpu and image_type == _BOTH else url,
        pull_secret=spec.at("pullSecret").name(DNS_NAME),
        group_name=spec.at("groupName").text(),
        allows_other_tags=spec.at("allowOtherTags").flag(),
        is_login_default=spec.at(LOGIN_DEFAULT).flag(),
    )


def _encode(fields: Fields, manifest: Document) -> Fields:
    """PrimeHub's hub reads `urlForGpu` from the spec, so it is always written out."""
    if not fields.keys() & {"type", "url", "urlForGpu"}:
        return fields
    old_url, old_gpu_url = dig(manifest, "spec", "url"), dig(manifest, "spec", "urlForGpu")
    image_type = fields.get("type", dig(manifest, "spec", "type")) or _BOTH
    url = fields.get("url", old_url)
    # One that merely repeated the url goes on doing so.
    gpu_url = fields.get("urlForGpu", None if old_gpu_url == old_url else old_gpu_url)
    gpu_url = gpu_url if gpu_url and image_type == _BOTH else url
    return {**fields, "type": image_type, "urlForGpu": gpu_url}


IMAGES = Kind(
    resource=primehub_resource("Image"),
    noun="image",
    role_prefix="img",
    grants_key="images",
    default_key=LOGIN_DEFAULT,
    spec={
        **texts(*COMMON_PATHS, "type", "url", "urlForGpu", "pullSecret", "groupName"),
        "allowOtherTags": Leaf.ANY,
        LOGIN_DEFAULT: Leaf.ANY,
        # PrimeHub's image builder reads it. Moorage only keeps it.
        "imageSpec": {
            **texts("baseImage", "pullSecret", "updateTime"),
            "cancel": Leaf.ANY,
            "packages": {manager: [Leaf.TEXT] for manager in ("apt", "pip", "conda")},
        },
    },
    decode=_decode,
    encode=_encode,
    references=lambda image: [Reference(SECRETS, image.pull_secret)] if image.pull_secret else [],
    paths={
        **COMMON_PATHS,
        "type": ("spec", "type"),
        "url": ("spec", "url"),
        "urlForGpu": ("spec", "urlForGpu"),
        "useImagePullSecret": ("spec", "pullSecret"),
        "groupName": ("spec", "groupName"),
        "allowOtherTags": ("spec", "allowOtherTags"),
        LOGIN_DEFAULT: ("spec", LOGIN_DEFAULT),
    },
)
