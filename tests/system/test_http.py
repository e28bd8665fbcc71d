"""Requests that are odd in ways that GraphQL itself does not catch."""

from tests.support.api import refused

ODD_BODIES = [
    b"null",
    b'"x"',
    b"[]",
    b"\xff",
    b"[" * 5000,
    b"9" * 5000,
    b'{"operationName": "\\ud800"}',
]


async def test_an_odd_body_is_answered_with_400_in_json(world, http):
    for body in ODD_BODIES:
        headers = {"Content-Type": "application/json"}
        answer = await http.post(f"{world.server.url}/api/graphql", content=body, headers=headers)
        assert (answer.status_code, len(answer.json()["errors"])) == (400, 1), body[:30]


async def test_odd_values_are_the_callers_fault_and_not_the_servers(world):
    with refused("GRAPHQL_VALIDATION_FAILED"):
        await world.admin.field(
            "query($n: Int = 5) { workloads(first: $n) { totalCount } }", n=None
        )
    with refused("BAD_USER_INPUT", "^expiresAt: "):
        await world.admin.new_token("READ", expiresAt="9999-12-31T23:59:59-05:00")
    with refused("BAD_USER_INPUT", "^variables: "):
        huge = f'{{name: "huge", type: "env", variables: {{A: {10**25}}}}}'
        await world.admin.field(f"mutation {{ createDataset(data: {huge}) {{ id }} }}")


async def test_work_whose_total_passes_64_bits_stalls_nobody(world):
    await world.node("k80")
    greedy, modest = await world.team({"memoryLimit": 2**32}), await world.team()
    huge = await greedy.launch(replicas=4)
    await world.admin.update("Group", greedy.id, projectQuotaMemory=512)
    await greedy.api.until(huge, phase="FAILED", reason="NeverFits")
    await modest.running()


async def test_a_huge_body_is_not_read(world, http):
    for route in ("/api/graphql", "/oidc/auth-flow/exchange"):
        headers = {"Content-Type": "application/json"}
        answer = await http.post(
            world.server.url + route, content=b" " * 2**24 + b"{}", headers=headers
        )
        assert answer.status_code == 413
