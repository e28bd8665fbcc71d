"""Checks through the API that the whole population is there."""

from typing import TypeVar

from benchmarks.admin_pages import population
from benchmarks.admin_pages.pages import Ids
from graphql_api.client.api import Client
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.install.realm import EVERYONE

T = TypeVar("T")

_EVERYTHING = """
{
  me { groups { id name } }
  users(first: 100000) { id username }
  groups { id name users { username } }
  instanceTypes { name problem global groups { name } }
  images { name problem global groups { name } }
  datasets { name problem global groups { name writable } }
}
"""
_PREFIXES = {"instanceTypes": "it", "images": "img", "datasets": "ds"}


async def take_census(admin: Client) -> Ids:
    found = await admin.execute(_EVERYTHING)
    users = {user["username"]: user["id"] for user in found["users"]}
    groups = {group["name"]: group["id"] for group in found["groups"]}
    _require("users", set(users), {*population.USERNAMES, ADMIN_USER})
    _require("groups", set(groups), set(population.GROUP_NAMES))

    members = {(g["name"], user["username"]) for g in found["groups"] for user in g["users"]}
    seeded = {(path[1:], u["username"]) for u in population.users() for path in u["groups"]}
    seeded |= {(name, ADMIN_USER) for name in population.ADMINISTRATOR_GROUPS}
    _require("memberships", members, {each for each in seeded if each[0] != EVERYONE})

    listed = [(prefix, each) for field, prefix in _PREFIXES.items() for each in found[field]]
    sound = {each["name"] for _, each in listed if each["problem"] is None}
    _require("definitions", sound, {d["metadata"]["name"] for d in population.definitions()})
    global_roles = {f"{prefix}:{each['name']}" for prefix, each in listed if each["global"]}
    _require("global grants", global_roles, set(population.GLOBAL_ROLES))
    grants = {
        (group["name"], f"{prefix}:{'rw:' if group.get('writable') else ''}{each['name']}")
        for prefix, each in listed
        for group in each["groups"]
    }
    _require(
        "grants", grants, {(g["name"], r) for g in population.groups() for r in g["realmRoles"]}
    )

    return Ids(
        everyone=next(group["id"] for group in found["me"]["groups"] if group["name"] == EVERYONE),
        small_group=groups[population.GROUP_NAMES[0]],
        large_group=groups[population.LARGE_GROUP],
        user=users[population.USERNAMES[0]],
    )


def _require(what: str, found: set[T], seeded: set[T]) -> None:
    if found != seeded:
        raise AssertionError(f"{what}: {len(found ^ seeded)} differ, as {[*found ^ seeded][:3]}")
    print(f"The API shows all {len(found)} {what}.", flush=True)
