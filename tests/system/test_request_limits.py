"""Each limit of docs/limits.md: at it, just past it, and far past it under caps on the server."""

import asyncio
import contextlib
import json
from collections import Counter

import pytest
from graphql import get_named_type, is_leaf_type

from graphql_api.api.schema import build_schema
from graphql_api.client.api import ApiError
from tests.support.api import past_limit, refused
from tests.support.server import TIGHT
from tests.support.streams import FOLLOW, bearer, by_events, by_socket, gist, open_socket, rest_of
from tests.support.waiting import until

MIB = 2**20
JSON = {"Content-Type": "application/json"}
SWEEP = """mutation($data: LaunchInput!, $variants: [[EnvVarInput!]!]!) {
  launchMany(data: $data, variants: $variants) { id } }"""
CANCEL = "mutation { cancelWorkloads(where: {mine: true}) { %s } }"
BY_PHASES = "workloads(where: {phase_in: %s}) { totalCount }"


def aliased(count, field):
    return " ".join(f"a{number}: {field}" for number in range(count))


def nested(levels, field="ofType"):
    return f'{{ __type(name: "ID") {{ {f"{field} {{" * (levels - 2)} name {"}" * levels}'


def doubling(times, body="...F{0} ...F{0}"):
    """Fragments that each use the one before twice."""
    steps = (f"fragment F{n + 1} on Query {{ {body.format(n)} }}" for n in range(times))
    return f"{{ ...F{times} }} fragment F0 on Query {{ __typename }} {' '.join(steps)}"


def phases(count, uses=1):
    query = f"query($p: [WorkloadPhase!]) {{ {aliased(uses, BY_PHASES % '$p')} }}"
    return {"query": query, "variables": {"p": ["FAILED"] * count}}


def deep_value(levels):
    return {"query": "{ __typename }", "variables": {"v": json.loads("[" * levels + "]" * levels)}}


def lists_within_lists(count):
    """The outermost is empty, so only the estimate can refuse it."""
    inner = "".join(("groups {", "users {")[level % 2] for level in range(1, count))
    return f'{{ groups(where: {{name_contains: "no such"}}) {{ {inner} id {"}" * (count + 1)}'


def spread(count):
    """That many fields, no two of which validation has to compare."""
    inner = "".join(f"a{n}: me {{ {'id ' * 19} }}" for n in range(count // 20))
    return f"{{ {inner} {'__typename ' * (count % 20)} }}"


# For each limit: the most that is allowed, the least that is not, and then far more.
DOCUMENTS = {
    "JSON values": (
        phases(99_996),
        phases(99_997),
        phases(1_500_000),
        phases(50_000, uses=250),
        {"variables": {"v": [[]] * 3_000_000}},
    ),
    "value depth": (
        deep_value(50),
        deep_value(51),
        deep_value(800),
        f"{{ {BY_PHASES % ('[' * 100 + ']' * 100)} }}",
    ),
    "document size": tuple(
        "{ __typename }".rjust(n, "\n") for n in (2_500_000, 2_500_001, 7 * MIB)
    ),
    "tokens": (
        *("#\n" * n + "{ __typename }" for n in (29_997, 29_998)),
        f"{{ {BY_PHASES % ('[' + 'A ' * 1_000_000 + ']')} }}",
        "{" + BY_PHASES % f"[{'A ' * 30}]" * 600 + "}",
        "".join(f"query Q{n} {{ ...F }}" for n in range(600))
        + f"fragment F on Query {{ {BY_PHASES % ('[' + '$a ' * 10_000 + ']')} }}",
    ),
    "fields": (
        spread(5000),
        spread(5001),
        spread(25_000).replace(": me", ""),
        doubling(60),
        doubling(60).replace("...F60", "__typename"),
    ),
    "aliases": (
        *(f"{{ {aliased(n, '__typename')} }}" for n in (250, 251, 9000)),
        doubling(60, "a: __typename ...F{0} ...F{0}"),
    ),
    "depth": (nested(20), nested(21), nested(9000), "{ a " * 14_000),
    "cost": tuple(map(lists_within_lists, (11, 12, 19))),
    "page size": tuple(
        f"{{ workloads(first: {n}) {{ totalCount }} audit(first: {n}) {{ nodes {{ id }} }} }}"
        for n in (1000, 1001, 2**31 - 1)
    ),
}


@pytest.fixture
def post(world, http):
    async def post(body, api=world.admin):
        if isinstance(body, str | dict):
            body = json.dumps({"query": body} if isinstance(body, str) else body).encode()
        return await http.post(f"{api.url}/api/graphql", content=body, headers=JSON | bearer(api))

    return post


def limit_of(response):
    """The limit that the answer names, or None if it has no error."""
    for error in response.json().get("errors", ()):
        assert error["extensions"]["code"] == "LIMIT_EXCEEDED", error
        assert f"The limit on {error['extensions']['limit']} is " in error["message"]
        return error["extensions"]["limit"]
    return None


async def test_documents_and_their_variables(world, post):
    for limit, (most, *too_much) in DOCUMENTS.items():
        with world.server.capped(cpu_seconds=10):
            named = [limit_of(await post(body)) for body in (*too_much, most)]
        assert named == [limit] * len(too_much) + [None]


async def test_errors_far_down_a_document_are_not_each_searched_for(world, post):
    with world.server.capped(cpu_seconds=5):
        query = "\n" * 2_000_000 + f"{{ {aliased(250, 'users(page: 0) { id }')} }}"
        errors = (await post(query)).json()["errors"]
    assert errors[0]["locations"] == [{"line": 2_000_001, "column": 3}]
    assert (await post(query, world.admin.with_token(""))).status_code == 401


async def test_bodies_and_messages(world, post):
    async def chunks(mebibytes):
        for _ in range(mebibytes):
            yield b" " * MIB

    query = b'{"query": "{ __typename }"}'
    with world.server.capped(mebibytes=160):
        for body in (query.ljust(16 * MIB + 1), chunks(17), chunks(400)):
            response = await post(body)
            assert (response.status_code, limit_of(response)) == (413, "body size")
        for size in (100_001, 50 * MIB):
            async with open_socket(world.admin) as socket:
                await socket.connection.send('{"type": "ping"}'.ljust(size))
                assert await socket.close_code() == 1009
        assert limit_of(await post(query.ljust(16 * MIB))) is None
        async with open_socket(world.admin) as socket:
            await socket.connection.send('{"type": "ping"}'.ljust(100_000))
            assert await socket.receive() == {"type": "pong"}
    async with by_socket(world.admin, nested(21)) as answers:
        assert await rest_of(answers) == ["LIMIT_EXCEEDED"]


@TIGHT
async def test_request_rate(world, post):
    async def statuses(api, count):
        async def some():
            return [await post("{ __typename }", api) for _ in range(count // 4)]

        batches = await asyncio.gather(*(some() for _ in range(4)))
        return {each.status_code: each for batch in batches for each in batch}

    person = await world.person()
    token = await person.api.new_token("READ")
    with world.server.capped():
        assert (await statuses(person.api, 296)).keys() == {200}
        for api in (token, person.api.with_token("wrong")):
            refusal = (await until(lambda api=api: statuses(api, 200), lambda seen: 429 in seen))[
                429
            ]
            assert (limit_of(refusal), refusal.headers["Retry-After"]) == ("request rate", "1")
        assert limit_of(await post("{ me { id } }")) is None
    await until(lambda: statuses(person.api, 4), lambda seen: 200 in seen)


@TIGHT
async def test_streams_and_sockets_and_that_a_client_that_leaves_frees_its_place(world, http):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    api, workload = team.api, await team.running()
    log = f"{api.url}/api/logs/namespaces/{team.namespace}/phjobs/{workload['id']}?follow=true"

    def follow(subscribe, api=api):
        return held.enter_async_context(subscribe(api, FOLLOW, id=workload["id"]))

    with world.server.capped():
        async with contextlib.AsyncExitStack() as held:
            lines = await held.enter_async_context(http.stream("GET", log, headers=bearer(api)))
            assert lines.status_code == 200
            for subscribe in (by_events, by_socket, by_socket):
                assert gist(await anext(await follow(subscribe))) == "RUNNING"
            assert await world.server.metric("moorage_open_streams") == 4
            [error] = (await anext(await follow(by_events)))["errors"]
            assert error["extensions"]["limit"] == "subscriptions and log streams"
            assert (await http.get(log, headers=bearer(api))).status_code == 429
            assert gist(await anext(await follow(by_events, world.admin))) == "RUNNING"

            socket, _ = [await held.enter_async_context(open_socket(api)) for _ in range(2)]
            for _ in range(50):
                async with open_socket(api, sign_in=False) as extra:
                    await extra.send("connection_init", payload=bearer(api))
                    assert await extra.close_code() == 1013
                    assert "The limit on WebSockets is 4" in extra.connection.close_reason
            payload, answered = {"query": FOLLOW, "variables": {"id": workload["id"]}}, Counter()
            for number in range(100):
                await socket.send("subscribe", id=str(number), payload=payload)
            while answered["error"] + answered["complete"] < 100:
                answered[(message := await socket.receive())["type"]] += 1
                assert message["type"] == "complete" or "LIMIT_EXCEEDED" in str(message)
        await until(lambda: world.server.metric("moorage_open_streams"), 0)
        async with contextlib.AsyncExitStack() as held:
            for _ in range(4):
                assert gist(await anext(await follow(by_socket))) == "RUNNING"


def variables(*sizes):
    return [{"name": f"V{number}", "value": "x" * size} for number, size in enumerate(sizes)]


async def test_launches(world):
    team = await world.team()
    for field, code, (most, *too_much) in (
        ("replicas", "BAD_USER_INPUT", (1000, 1001, 2**31 - 1)),
        ("labels", "LIMIT_EXCEEDED", ([*map(str, range(n))] for n in (32, 33, 90_000))),
        ("command", "LIMIT_EXCEEDED", ("x" * n for n in (120_000, 120_001, 15 * MIB))),
        ("env", "LIMIT_EXCEEDED", map(variables, (120_000, 120_001, 15 * MIB))),
        (
            "env",
            "LIMIT_EXCEEDED",
            (variables(*[99_998] * 5), variables(*[99_998] * 5, 0), variables(*[500] * 30_000)),
        ),
    ):
        with world.server.capped(cpu_seconds=10):
            for value in too_much:
                with refused(code, f"^{field}.*(1000|32|120000|500000)"):
                    await team.launch(**{field: value})
            assert (await team.launch(**{field: most}))["phase"] == "QUEUED"


def every_field(type_, depth=3):
    """All that can be asked of it, apart from the people and the pipeline that it leads to."""
    parts = []
    for name, field in type_.fields.items():
        if is_leaf_type(inner := get_named_type(field.type)):
            parts.append(name)
        elif inner.name in ("User", "Group", "Generation"):
            parts.append(f"{name} {{ id }}")
        elif depth:
            parts.append(f"{name} {{ {every_field(inner, depth - 1)} }}")
    return " ".join(parts)


@TIGHT
async def test_sweeps_waiting_workloads_and_the_cost_of_real_lists(world):
    team = await world.team()
    api, other = team.api, await world.person(team)

    def sweep(count, api=api, **data):
        return api.field(SWEEP, data=team.job(**data), variants=[variables(1)] * count)

    with world.server.capped():
        for count in (1001, 20_000):
            with refused("BAD_USER_INPUT", "^variants: .* 1000 "):
                await sweep(count)
        for count, size in ((100, 100_001), (1000, 120_000)):
            with refused("LIMIT_EXCEEDED", "^variants: .* 10000000 "):
                await sweep(count, command="x" * size)
        assert len(await sweep(100, command="x" * 100_000, api=other.api)) == 100
        assert len(await sweep(1000)) == 1000
        for count in (1, 1000):
            with past_limit("waiting workloads"):
                await sweep(count)
    await other.api.execute(CANCEL % "id")
    mine = "{ workloads(where: {mine: true}) { totalCount } }"
    assert (await api.field(mine))["totalCount"] == 1000

    def page(fields):
        return f"workloads(first: 1000) {{ edges {{ node {{ {fields} }} }} }}"

    everything = every_field(build_schema()._schema.type_map["Workload"])
    # 100 for the store, 25 for each row that it reads, and 1 for each value in the rows.
    for fields in (everything, "id " * 273):
        assert len((await api.field(f"{{ {page(fields)} }}"))["edges"]) == 1000
    for fields in (page("id " * 274), aliased(250, page("id")), page(aliased(250, "logs"))):
        with world.server.capped(), past_limit("cost"):
            await api.execute(f"{{ {fields} }}")
    with refused("LIMIT_EXCEEDED", "has been carried out"):
        await api.execute(CANCEL % ("id " * 301))
    assert len(await sweep(1)) == 1


@TIGHT
async def test_a_user_past_the_limit_spoils_no_launch_that_comes_at_the_same_time(world):
    team = await world.team()
    colleague = await world.person(team)
    await team.api.field(SWEEP, data=team.job(), variants=[variables(1)] * 997)
    launches = (api.launch(**team.job()) for api in [team.api] * 8 + [colleague.api] * 3)
    answers = await asyncio.gather(*launches, return_exceptions=True)
    ends = [each.code if isinstance(each, ApiError) else each["phase"] for each in answers]
    assert sorted(ends[:8]) == ["LIMIT_EXCEEDED"] * 5 + ["QUEUED"] * 3
    assert ends[8:] == ["QUEUED"] * 3
    assert len(await team.api.field(CANCEL % "id")) == 1000
