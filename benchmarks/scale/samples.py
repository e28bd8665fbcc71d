"""What the filters are given. Most values find as many rows on a large site as on a small one."""

from datetime import timedelta
from typing import Any

from benchmarks.admin_pages.pages import Page
from benchmarks.scale.history import (
    BEGINNING,
    IN_OLDER_HALF,
    MIXED_UP,
    SCATTERED,
    token_id,
    workload_id,
)
from benchmarks.scale.population import BUSY, QUIET, id_of, member, node, queue, sync_set, team
from graphql_api.base.documents import Document

# Neither caller belongs to it.
_OTHER = 11
_TEN_NAMES = {"": "-001"}
# Or nearly all.
IN_ALL_NAMES = "0"
_TEN_OR_ALL = {**_TEN_NAMES, "(all)": IN_ALL_NAMES}
_TEAMS = {"(busy)": team(BUSY), "(quiet)": team(QUIET)}

# By the name of an argument or an input field, and then by a note for the report.
SAMPLES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("search", "displayName_contains"), _TEN_OR_ALL),
    **dict.fromkeys(("name_contains", "description_contains"), _TEN_NAMES),
    **dict.fromkeys(("username_contains", "email_contains"), _TEN_NAMES),
    "type_contains": {"": "both"},
    "groupName_contains": {"": team(BUSY)},
    "_or": {"": [{"name_contains": "-001"}, {"description_contains": "-002"}]},
    "mode": {"": "GROUP_ONLY"},
    "ifDockerConfigJson": {"": True},
    "field": {"": "username"},
    "group": _TEAMS,
    "label": _TEAMS,
    "groupId_in": {note: [id_of(name)] for note, name in _TEAMS.items()},
    "queue": {"(busy)": queue(BUSY), "(other)": queue(_OTHER)},
    "sweep": {"": workload_id(0)},
    "phase_in": {
        "(unfinished)": ["RUNNING", "STOPPING"],
        "(failed)": ["FAILED"],
        "(ended)": ["SUCCEEDED", "FAILED", "CANCELLED"],
    },
    "syncSet": {"(busy)": sync_set(BUSY), "(quiet)": sync_set(QUIET)},
    "mine": {"": True},
    "oldestFirst": {"": True},
    "user": {"": member(BUSY)},
    "actor": {"(busy)": member(BUSY), "(other)": member(_OTHER)},
    "tokenId": {"": token_id(_OTHER)},
    "subject": {
        "(one)": workload_id(0),
        "(none, short)": "zq",
        "(none, mixed up)": MIXED_UP,
        "(all)": "job-",
        "(all, in capitals)": "JOB-",
        "(the oldest)": "Run-000",
        "(the older half)": IN_OLDER_HALF,
        "(scattered)": SCATTERED,
    },
    "since": {"": BEGINNING.isoformat()},
    "until": {"": (BEGINNING + timedelta(days=31)).isoformat()},
    "groupBy": {"": ["GROUP"]},
    "resourceClass": {"": "nvidia.tesla.t4"},
    "node": {"": node(_OTHER)},
}

# The notes of values that are not tried beside a second filter, since they find fewer rows.
UNPAIRED = ("(quiet)", "(other)")

ALWAYS_GIVEN: dict[str, Document] = {
    "groupImagesConnection": {"where": {"groupName_contains": team(BUSY)}},
    "groupSecrets": {"group": team(BUSY)},
    "serviceAccounts": {"group": team(BUSY)},
}

# Lists within one object.
PAGED_WITHIN_OBJECTS = (
    Page(
        "syncSet",
        f'{{ syncSet(name: "{sync_set(BUSY)}") '
        "{ generations { totalCount edges { node { id phase } } } } }",
        {},
    ),
)
WITHIN_OBJECTS = (
    Page(
        "me",
        "{ me { effectiveGroups { instanceTypes { id } images { id } datasets { id } } } }",
        {},
    ),
    Page(
        "group",
        f'{{ group(where: {{id: "{id_of(team(BUSY))}"}}) '
        "{ users { id } groupImages { id } resourceDetails { details } } }",
        {},
    ),
    Page("quotaTree", "{ quotaTree { nodes { id used } } }", {}),
)
