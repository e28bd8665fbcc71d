"""The requests that are timed: PrimeHub's own documents, with the values that a page would send."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.admin_pages import population
from graphql_api.base.documents import Document

# The folder of documents lacks the list of users.
_USERS = """
query Users($after: String, $where: UserWhereInput) {
  usersConnection(first: 10, after: $after, where: $where) {
    edges { cursor node { id username email firstName lastName enabled isAdmin } }
    pageInfo { hasNextPage hasPreviousPage startCursor endCursor }
  }
}
"""


@dataclass(frozen=True)
class Page:
    name: str
    query: str
    variables: Document


@dataclass(frozen=True)
class Ids:
    """What Keycloak chose."""

    everyone: str
    small_group: str
    large_group: str
    user: str


def admin_pages(folder: Path, ids: Ids) -> list[Page]:
    def page(name: str, document: str, **variables: object) -> Page:
        return Page(name, (folder / f"{document}.graphql").read_text(encoding="utf-8"), variables)

    everyone, large = {"id": ids.everyone}, {"id": ids.large_group}
    groups, images = "groups/GroupsConnection", "images/ImagesQuery"
    return [
        Page("users", _USERS, {"after": "3"}),
        Page("users, searched", _USERS, {"where": {"search": "user-12"}}),
        page("groups", groups, page=2),
        page("groups, sorted", groups, page=2, orderBy={"quotaCpu": "desc"}),
        page("groups, searched", groups, page=1, where={"search": "team-01"}),
        page("groups to join", "users/UserGroups", page=1),
        page("instance types", "instance-types/InstanceTypesQuery", page=2),
        page("images", images, page=2),
        page("images, searched", images, page=1, where={"search": "image-1"}),
        page("all base images", "images/BaseImagesQuery"),
        page("datasets", "volumes/GetVolumes", page=2),
        page("secrets", "volumes/GetSecrets"),
        page(
            "one group", "groups/Group", where={"id": ids.small_group}, everyoneGroupWhere=everyone
        ),
        page("one large group", "groups/Group", where=large, everyoneGroupWhere=everyone),
        page("its members", "groups/GetGroupUsers", where=large),
        page("its usage", "groups/GroupUsages", where=large),
        page("one user", "users/User", where={"id": ids.user}),
        page("one image", "images/ImageQuery", where={"id": population.IMAGE_NAMES[10]}),
        page("one dataset", "volumes/VolumeQuery", where={"id": population.DATASET_NAMES[10]}),
        page("one secret", "secrets/SecretQuery", where={"id": "gitsync-secret-key-0"}),
        page("system", "system/GetSystemSetting"),
        page("current user", "me/CurrentUser"),
    ]
