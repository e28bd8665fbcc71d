"""Pages that are asked for straight after a change to their rows, as a web page does."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.admin_pages.pages import Page
from benchmarks.scale import population
from benchmarks.scale.population import ADMIN, BUSY, USER, id_of
from benchmarks.scale.samples import IN_ALL_NAMES

_TEAM = population.team(BUSY)
_NAMED = "displayName: $name"
_SEARCHED = f'page: 1, where: {{search: "{IN_ALL_NAMES}"}}'
_SORTED = f'{_SEARCHED}, orderBy: {{displayName: "asc"}}'
# The user's quota has room for one. The others wait, so their page has to explain why.
_LAUNCH = f"""createPhJob(data: {{
  {_NAMED}, groupId: "{id_of(_TEAM)}", command: "true",
  instanceType: "{population.instance_type(BUSY)}", image: "{population.image(BUSY)}"
}}) {{ id }}"""
_SWEEP = f"""launchMany(variants: {[[]] * 100}, data: {{
  {_NAMED}, group: "{_TEAM}", command: "true",
  instanceType: "{population.instance_type(BUSY)}", image: "{population.image(BUSY)}"
}}) {{ id }}"""

CANCELLING = Page("", "mutation { cancelWorkloads(where: {phase_in: [QUEUED]}) { id } }", {})
DEVICES = Page(
    "extendedResources", "{ extendedResources(first: 50) { totalCount edges { node { id } } } }", {}
)


@dataclass(frozen=True)
class AfterChange:
    list: str
    variant: str
    # It gives `$name` to a row. None stands for a pruning.
    mutation: str | None
    arguments: str
    selection: str = "id displayName"
    shows_name: bool = True
    reader: str = ADMIN

    @property
    def page(self) -> Page:
        rows = f"edges {{ node {{ {self.selection} }} }} pageInfo {{ hasNextPage totalPage }}"
        return Page(self.list, f"{{ {self.list}({self.arguments}) {{ {rows} }} }}", {})

    def change(self, name: str) -> Page:
        return Page(self.list, f"mutation ($name: String!) {{ {self.mutation} }}", {"name": name})


def first_name(number: int) -> str:
    """It sorts before all other names, those with a lower number included."""
    return f"0-{999_999 - number}"


def after_changes() -> Iterator[AfterChange]:
    jobs = "phJobsConnection"
    yield from _after_edits()
    yield AfterChange(jobs, "by displayName after a pruning", None, _SORTED, shows_name=False)
    yield from _after_launches()
    yield AfterChange(jobs, "by displayName after a sweep", _SWEEP, _SORTED)


def first_pages() -> Iterator[tuple[str, Page]]:
    """The first of those pages for each list and reader, which searches and sorts if any does."""
    pages: dict[tuple[str, str], Page] = {}
    for each in after_changes():
        pages.setdefault((each.reader, each.list), each.page)
    return ((reader, page) for (reader, _), page in pages.items())


def _after_edits() -> Iterator[AfterChange]:
    def edit(kind: str, id_: str, data: str = _NAMED) -> str:
        return f'update{kind}(where: {{id: "{id_}"}}, data: {{{data}}}) {{ id }}'

    label, groups = "after an edit", "groups { id }"
    for name, mutation, more in (
        ("groups", edit("Group", id_of(_TEAM)), "users { id }"),
        ("instanceTypes", edit("InstanceType", population.instance_type(BUSY)), groups),
        ("images", edit("Image", population.image(BUSY)), groups),
        ("datasets", edit("Dataset", population.dataset(BUSY)), groups),
        ("secrets", edit("Secret", population.secret(BUSY)), ""),
        ("phSchedules", edit("PhSchedule", population.sync_set(BUSY)), ""),
    ):
        yield AfterChange(f"{name}Connection", label, mutation, _SORTED, f"id displayName {more}")
    of_global = edit("Image", population.image(5))
    yield AfterChange("imagesConnection", label, of_global, _SORTED, reader=USER)
    new = f'createImage(data: {{name: $name, {_NAMED}, url: "a/b", global: true}}) {{ id }}'
    yield AfterChange("imagesConnection", "after a creation", new, _SORTED, reader=USER)
    of_user = edit("User", id_of(population.member(BUSY)), "firstName: $name")
    yield AfterChange("usersConnection", label, of_user, _SEARCHED, f"id firstName {groups}")
    of_image = edit("Image", population.image(population.BUSY_TEAMS_IMAGES[0]))
    of_team = f'page: 1, where: {{groupName_contains: "{_TEAM}"}}'
    yield AfterChange("groupImagesConnection", label, of_image, of_team)


def _after_launches() -> Iterator[AfterChange]:
    label, jobs = "after a launch", "phJobsConnection"
    yield AfterChange(jobs, label, _LAUNCH, "page: 1", reader=USER)
    yield AfterChange(jobs, f"by displayName {label}", _LAUNCH, _SORTED)
    for field in ("userName", "phase"):
        by_field = f'{_SEARCHED}, orderBy: {{{field}: "asc"}}'
        yield AfterChange(jobs, f"by {field} {label}", _LAUNCH, by_field, shows_name=False)
    of_quiet = f'page: 1, where: {{groupId_in: ["{id_of(population.team(population.QUIET))}"]}}'
    yield AfterChange(jobs, f"of another group {label}", _LAUNCH, of_quiet, shows_name=False)
    yield AfterChange("workloads", label, _LAUNCH, "first: 50")
    yield AfterChange("extendedResources", label, _LAUNCH, "first: 50", "id", shows_name=False)
