"""Lists keep their rows between requests, and still show each change at once."""

import json
import random
from itertools import count
from operator import itemgetter
from types import SimpleNamespace

import pytest

from graphql_api.api.context import Context
from graphql_api.api.limits.cost import Budget
from graphql_api.api.preparation import prepare_lists
from graphql_api.api.schema import build_schema
from graphql_api.base import picks
from graphql_api.base.errors import LimitExceeded
from graphql_api.base.rows import KeyedRows
from graphql_api.base.term_index import TermIndex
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


def execute(site, query, user, **context):
    caller = Caller(site.directory.users[user], Credential(user), site.directory)
    return SCHEMA.execute_sync(query, context_value=Context(site, caller, **context))


def ask(site, field, selection="name", user="root"):
    result = execute(site, f"{{ rows: {field} {{ value: {selection} }} }}", user)
    assert not result.errors
    return [row["value"] for row in result.data["rows"]]


def put(mirror, name, spec):
    stamps = {"resourceVersion": next(VERSIONS), "creationTimestamp": "2030-01-01T00:00:00Z"}
    mirror.absorb(stored(spec, name=name, namespace="hub", **stamps))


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


def test_a_group_leaves_the_lists_when_it_becomes_everyone_and_returns_after(site):
    put(site.catalog.images.mirror, "base", {"url": "base"})
    named = Group("n", "everyone", roles=frozenset(["img:base"]))
    others = [Group(f"x{number}", f"x{number}") for number in range(9)]

    def seen_beside(*more):
        site.directory.put_groups([named, *others, *more])
        return "n" in ask(site, "groups", "id"), ask(site, "images", "groups { id }")

    assert seen_beside() == (False, [[]])
    # An id wins over a name.
    assert seen_beside(Group("everyone", "all")) == (True, [[{"id": "n"}]])
    assert seen_beside() == (False, [[]])


def test_members_follow_a_user_who_only_changes_groups(site):
    assert ask(site, "groups", "users { id }") == [[{"id": "ada"}]]
    site.directory.put_user(site.directory.users["ada"], [], is_admin=False)
    assert ask(site, "groups", "users { id }") == [[]]


@pytest.mark.parametrize(
    ("text", "found"), [("ЖЮ", ["ada"]), ("o", ["root"]), ("иking", []), ("и\0king", [])]
)
def test_a_search_ignores_case_and_never_spans_two_fields(site, text, found):
    assert ask(site, f"users(where: {{search: {json.dumps(text)}}})", "id") == found


@pytest.mark.parametrize(
    ("field", "selection", "user"),
    [
        ('users(where: {search: "a", email_contains: "@"}, after: "0")', "id", "root"),
        ('groups(where: {search: "l"}, orderBy: {quotaGpu: "desc"})', "users { id }", "root"),
        ('instanceTypes(where: {id: "a"}, orderBy: {cpuLimit: "asc"})', "groups { id }", "root"),
        ('images(mode: null, where: {_or: [{type_contains: "b"}]})', "id", "ada"),
        ('images(mode: SYSTEM_ONLY, orderBy: {description: "asc"}, after: "a")', "id", "root"),
        ('datasets(where: {displayName_contains: "a"}, orderBy: {type: "asc"})', "id", "root"),
        ("secrets(where: {ifDockerConfigJson: true})", "id", "ada"),
    ],
)
async def test_no_page_of_a_prepared_list_builds_anything(
    site, monkeypatch, field, selection, user
):
    catalog = site.catalog
    for store in (catalog.images, catalog.datasets, catalog.instance_types):
        put(store.mirror, "a", {"url": "u", "type": "git", "limits.cpu": 1})
        put(store.mirror, "b", {"url": "u", "type": "gpu", "limits.cpu": "2", "description": "d"})
        put(store.mirror, "broken", {"url": 1, "displayName": 2, "description": [], "type": {}})
    site.sync_sets = SimpleNamespace(that_name=lambda _group: [])
    await prepare_lists(site)
    for owner, name in ((KeyedRows, "update"), (TermIndex, "update"), (picks, "sorted_places")):
        monkeypatch.delattr(owner, name)
    for packer in (picks._Texts, picks._Coded):
        monkeypatch.delattr(packer, "__init__")
    ask(site, field, selection, user)  # It asserts that nothing failed.
    site.directory.put_groups([Group("new", "new")])
    with pytest.raises(AttributeError, match="update"):
        await prepare_lists(site)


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


@pytest.mark.parametrize("seed", range(3))
def test_a_users_pages_have_just_the_images_that_they_can_ask_for_by_name(site, seed):
    rng, names = random.Random(seed), [f"i{number:02}" for number in range(40)]

    def some_roles():
        return frozenset(f"img:{name}" for name in rng.sample(names, 6))

    def change(name):
        owner, title = rng.choice(["", "lab", "g", "other"]), f"{rng.random()} {name}"
        put(
            site.catalog.images.mirror, name, {"url": "u", "groupName": owner, "displayName": title}
        )

    for name in names:
        change(name)
    each_by_name = " ".join(f'{n}: image(where: {{id: "{n}"}}) {{ id displayName }}' for n in names)
    for _ in range(5):
        lab = Group("g", "lab", admins=rng.choice([(), ("ada",)]), roles=some_roles())
        other = Group("o", "other", admins=("ada",), roles=some_roles())
        site.directory.put_groups([Group("e", "everyone", roles=some_roles()), lab, other])
        change(rng.choice(names))
        seen = filter(None, execute(site, f"{{ {each_by_name} }}", "ada").data.values())
        ids = [each["id"] for each in sorted(seen, key=itemgetter("displayName"), reverse=True)]
        by_title = 'orderBy: {displayName: "desc"}'
        assert ask(site, f'images({by_title}, after: "{ids[1]}")', user="ada") == ids[2:]
        searched = ask(site, f'images({by_title}, where: {{search: "I1"}})', user="ada")
        assert searched == [each for each in ids if "i1" in each]


def test_each_condition_is_paid_for_by_the_rows_that_it_looks_at(site):
    for number in range(100):
        put(site.catalog.images.mirror, f"i{number}", {"url": "u"})

    def errors_with(count):
        terms = '{search: "e"} ' * count
        query = f"{{ images(where: {{_or: [{terms}]}}) {{ id }} }}"
        return execute(site, query, "ada", budget=Budget(limit=50)).errors

    assert errors_with(9) is None
    assert isinstance(errors_with(10)[0].original_error, LimitExceeded)


def test_only_administrators_get_the_kept_usernames_of_secrets(site):
    secret = Secret(id="image-hub", uid="u", kind=SecretKind.PULL, username="robot")
    site.catalog.secrets.items["hub", secret.id] = secret
    assert [ask(site, "secrets", "username", user) for user in ("root", "ada")] == [
        ["robot"],
        [None],
    ]


def test_a_dataset_follows_its_claim(site):
    put(site.catalog.datasets.mirror, "corpus", {"type": "pv"})
    assert ask(site, "datasets", "volumeSize") == [-1]
    put(site.catalog.claims, "dataset-corpus", {"resources": {"requests": {"storage": "2Gi"}}})
    assert ask(site, "datasets", "volumeSize") == [2]
