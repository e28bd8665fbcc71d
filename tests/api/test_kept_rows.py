"""Lists keep their rows between requests, and still show each change at once."""

import json
from itertools import count
from types import SimpleNamespace

import pytest

from graphql_api.api.context import Context
from graphql_api.api.schema import build_schema
from graphql_api.backends.memo import Memo
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.claims import Storage
from graphql_api.catalog.secrets import Secret, SecretKind
from graphql_api.identity.caller import Caller, Credential
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User
from tests.builders import stored

SCHEMA = build_schema()
VERSIONS = count(1)


@pytest.fixture
def site():
    directory = Directory("everyone")
    directory.put_groups([Group("g", "lab")])
    directory.put_user(User("root", "root"), (), is_admin=True)
    directory.put_user(
        User("ada", "ada", first_name="Жюли", last_name="King"), ["g"], is_admin=False
    )
    catalog = Catalog(None, namespace="hub", role_prefix="", storage=Storage(None, 1))
    return SimpleNamespace(directory=directory, catalog=catalog)


def ask(site, field, selection="name", user="root"):
    caller = Caller(site.directory.users[user], Credential(user), site.directory)
    query = f"{{ rows: {field} {{ value: {selection} }} }}"
    result = SCHEMA.execute_sync(query, context_value=Context(site, caller))
    assert not result.errors
    return [row["value"] for row in result.data["rows"]]


def put(mirror, name, spec):
    stamps = {"resourceVersion": next(VERSIONS), "creationTimestamp": "2030-01-01T00:00:00Z"}
    mirror.absorb(stored(spec, name=name, namespace="hub", **stamps))


def test_a_memo_works_again_only_after_one_of_its_sources_has_changed():
    memo, other, work = Memo(), Memo(), count().__next__
    assert [memo.get("key", work, other) for _ in range(2)] == [0, 0]
    memo.forget()
    assert memo.get("key", work, other) == 1
    other.forget()
    assert [memo.get("key", work, other) for _ in range(2)] == [2, 2]


def test_users_groups_and_members_follow_the_directory(site):
    def seen():
        [members] = ask(site, "groups", "users { id }")
        return ask(site, "users", "id"), ask(site, "groups"), [each["id"] for each in members]

    assert seen() == (["ada", "root"], ["lab"], ["ada"])
    site.directory.put_user(User("bo", "bo"), ["g"], is_admin=False)
    assert seen() == (["ada", "bo", "root"], ["lab"], ["ada", "bo"])
    site.directory.drop_user("ada")
    assert seen() == (["bo", "root"], ["lab"], ["bo"])
    site.directory.put_groups([Group("g", "renamed")])
    assert seen() == (["bo", "root"], ["renamed"], ["bo"])


@pytest.mark.parametrize(
    ("text", "found"), [("ЖЮ", ["ada"]), ("o", ["root"]), ("иking", []), ("и\0king", [])]
)
def test_a_search_ignores_case_and_never_spans_two_fields(site, text, found):
    assert ask(site, f"users(where: {{search: {json.dumps(text)}}})", "id") == found


def test_an_order_does_not_outlast_its_request(site):
    site.directory.put_groups([Group("1", "a"), Group("2", "b")])
    assert ask(site, 'groups(orderBy: {name: "desc"})') == ["b", "a"]
    assert ask(site, "groups") == ["a", "b"]


def test_images_follow_the_mirror_the_mode_and_the_caller(site):
    put(site.catalog.images.mirror, "base", {"url": "base"})
    assert ask(site, "images") == ["base"]
    put(site.catalog.images.mirror, "own", {"url": "own", "groupName": "lab"})
    assert ask(site, "images", user="ada") == []
    assert ask(site, "images") == ["base", "own"]
    assert ask(site, "images(mode: SYSTEM_ONLY)") == ["base"]
    assert ask(site, "images", user="ada") == []


def test_a_filter_and_an_order_follow_the_rows(site):
    images = site.catalog.images.mirror
    asked = 'images(where: {_or: [{name_contains: "a"}, {id: "c"}]}, orderBy: {name: "desc"})'
    for name in ("a1", "b", "c"):
        put(images, name, {"url": name})
    assert ask(site, asked) == ["c", "a1"]
    put(images, "a2", {"url": "a2"})
    assert ask(site, asked) == ["c", "a2", "a1"]


def test_a_user_finds_the_images_that_are_granted_global_or_theirs_to_manage(site):
    owners = {"granted": "", "global": "", "named": "lab", "by-id": "g", "others": "x", "none": ""}
    for name, owner in owners.items():
        put(site.catalog.images.mirror, name, {"url": name, "groupName": owner})
    everyone = Group("e", "everyone", roles=frozenset(["img:global", "img:granted"]))
    lab = Group("g", "lab", roles=frozenset(["img:granted"]))

    site.directory.put_groups([everyone, lab])
    assert ask(site, "images", user="ada") == ["global", "granted"]
    assert ask(site, "images", "groups { id }", "ada") == [[], [{"id": "g"}]]
    site.directory.put_groups([everyone, Group("g", "lab", admins=("ada",))])
    assert ask(site, "images", user="ada") == ["by-id", "global", "granted", "named"]
    assert ask(site, 'images(where: {id: "granted"})', "groups { id }") == [[]]
    assert ask(site, "groups", "groupImages { id }") == [[{"id": "named"}]]


def test_only_administrators_get_the_kept_usernames_of_secrets(site):
    secret = Secret(id="image-hub", uid="u", kind=SecretKind.PULL, username="robot")
    site.secrets = SimpleNamespace(of_site=lambda: [secret])
    assert [ask(site, "secrets", "username", user) for user in ("root", "ada")] == [
        ["robot"],
        [None],
    ]


def test_a_dataset_follows_its_claim(site):
    put(site.catalog.datasets.mirror, "corpus", {"type": "pv"})
    assert ask(site, "datasets", "volumeSize") == [-1]
    put(site.catalog.claims, "dataset-corpus", {"resources": {"requests": {"storage": "2Gi"}}})
    assert ask(site, "datasets", "volumeSize") == [2]
