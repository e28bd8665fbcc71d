"""The parts of PrimeHub's types that Moorage does not offer. Clients select them all the same."""

import json
from typing import Any

import strawberry

from graphql_api.api.fields import about, optional


def neutral(what: str, value: object = None) -> Any:
    """A field that always has one value."""
    return about(f"Always {json.dumps(value)}: Moorage has no {what}.", default=value)


def refused(what: str) -> Any:
    """An input field that is an error to use."""
    return optional(f"Refused: Moorage has no {what}.")


BUILDER = "image builder"
UPLOAD_SERVER = "upload server"


@strawberry.type(description=f"Unused: Moorage has no {BUILDER}.")
class ImageSpecPackages:
    apt: list[str | None] | None = neutral(BUILDER)
    pip: list[str | None] | None = neutral(BUILDER)
    conda: list[str | None] | None = neutral(BUILDER)


@strawberry.type(description=f"Unused: Moorage has no {BUILDER}.")
class ImageSpec:
    base_image: str | None = neutral(BUILDER)
    pull_secret: str | None = neutral(BUILDER)
    update_time: str | None = neutral(BUILDER)
    cancel: bool | None = neutral(BUILDER)
    packages: ImageSpecPackages | None = neutral(BUILDER)


@strawberry.type(description=f"Unused: Moorage has no {BUILDER}.")
class JobStatus:
    image: str | None = neutral(BUILDER)
    phase: str | None = neutral(BUILDER)


@strawberry.input(description=f"Refused: Moorage has no {BUILDER}.")
class ImageSpecPackagesInput:
    apt: list[str | None] | None = refused(BUILDER)
    pip: list[str | None] | None = refused(BUILDER)
    conda: list[str | None] | None = refused(BUILDER)


@strawberry.input(description=f"Refused: Moorage has no {BUILDER}.")
class ImageSpecUpdateInput:
    base_image: str | None = refused(BUILDER)
    pull_secret: str | None = refused(BUILDER)
    cancel: bool | None = refused(BUILDER)
    packages: ImageSpecPackagesInput | None = refused(BUILDER)

    def asks_for_a_build(self) -> bool:
        packages = vars(self.packages).values() if self.packages else ()
        return bool(self.base_image) or any(packages)


@strawberry.type(description=f"Unused: Moorage has no {UPLOAD_SERVER}.")
class DatasetUploadSecret:
    username: str | None = neutral(UPLOAD_SERVER)
    password: str | None = neutral(UPLOAD_SERVER)


@strawberry.type(description="Unused: Moorage has no announcements.")
class UserAnnouncement:
    id: strawberry.ID = about("Unused.")
    content: str | None = neutral("announcements")
    expiry_date: str | None = neutral("announcements")


@strawberry.type(description="Unused: Moorage has no store for artifacts.")
class PhJobArtifactItem:
    name: str | None = neutral("store for artifacts")
    size: int | None = neutral("store for artifacts")
    last_modified: str | None = neutral("store for artifacts")


@strawberry.type(description="Empty: Moorage has no store for artifacts.")
class PhJobArtifact:
    prefix: str | None = neutral("store for artifacts")
    items: list[PhJobArtifactItem | None] | None = neutral("store for artifacts", ())


@strawberry.input(description="Ignored. Grant a dataset by updating the dataset.")
class DatasetPlaceHolder:
    set: list[str | None] | None = optional("Ignored.")


@strawberry.input(description="Ignored. Grant an image by updating the image.")
class ImagePlaceHolder(DatasetPlaceHolder):
    pass


@strawberry.input(description="Ignored. Grant an instance type by updating the instance type.")
class InstancePlaceHolder(DatasetPlaceHolder):
    pass


@strawberry.input(description="Ignored: Moorage collects no usage statistics.")
class NotebookNotifyEventInput:
    notebook_started_at: str | None = optional("Ignored.")
    notebook_gpu: bool | None = optional("Ignored.")
    notebook_status: str | None = optional("Ignored.")
    notebook_duration: float | None = optional("Ignored.")


@strawberry.input(description="Ignored: Moorage collects no usage statistics.")
class PhJobNotifyEventInput:
    id: strawberry.ID | None = optional("Ignored.")
    type: str | None = optional("Ignored.")
