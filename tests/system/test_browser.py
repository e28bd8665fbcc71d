"""The overview and the playground in Chromium, signed in through Keycloak's own form."""

import asyncio
import json
import re

import pytest
from playwright.async_api import expect

from graphql_api.base.names import new_id
from tests.support.browser import chromium, sign_in
from tests.support.waiting import until
from tests.support.world import root_of, tree_text

MARKUP = '<img src="x" onerror="alert(1)"> & <b>co</b>'
FIGURES = "td[data-title]"
REPLACE_AND_RUN_AT_ONCE = """(editor, text) => {
  editor.CodeMirror.setValue(text);
  document.querySelector(".graphiql-execute-button").click();
}"""

expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def page(browser, world):
    """With a clock that a test can put forward. No script may fail, or break the page's policy."""
    page = await browser.new_page()
    await page.clock.install()
    said = []
    page.on("pageerror", lambda error: said.append(str(error)))
    page.on("console", lambda line: line.type == "error" and said.append(line.text))
    yield page
    await page.close()
    assert [line for line in said if not line.startswith("Failed to load resource")] == []


async def visit(page, world, person, path="/"):
    password = {"type": "password", "value": new_id(), "temporary": False}
    await world.realm.call("PUT", f"users/{person.id}/reset-password", password)
    await sign_in(page, world.server.url + path, person.name, password["value"])


def section(page, name):
    return page.get_by_role("region", name=name, exact=True)


def row(page, name, text):
    return section(page, name).locator("tbody tr", has_text=text)


async def press(page, name):
    await page.get_by_role("button", name=name).click()


async def status_becomes(page, word):
    await page.clock.fast_forward(30_000)  # The longest pause between two readings.
    await expect(page.get_by_role("status")).to_have_text(word)


async def set_hidden(page, is_hidden):
    """A headless browser never hides a tab."""
    await page.evaluate(
        """(value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }""",
        is_hidden,
    )


async def test_a_member_sees_who_holds_what_and_the_page_follows_it(world, page):
    node, (ours, theirs) = await asyncio.gather(world.node("k80", 4), world.teams(2))
    leaves = ours.leaf("ours", 1, 2), theirs.leaf("theirs", 3, 4)
    await world.admin.apply(tree_text(root_of(4, *leaves)))
    running, _ = await asyncio.gather(
        ours.running(displayName="early", replicas=2, activeDeadlineSeconds=3 * 86400),
        theirs.running(displayName="private"),
    )
    await ours.launch(displayName=MARKUP, activeDeadlineSeconds=60)
    await ours.launch(displayName="last")
    await visit(page, world, ours.member)

    # Guaranteed, used, borrowed, waiting and max.
    figures = row(page, "Quota", "ours").locator(FIGURES)
    await expect(figures).to_have_text(["1", "2", "1", "2", "2"])
    await expect(page.locator("dd")).to_have_text(
        ["1 of 4", "1 by 1 team", "1 in your groups", "2 in your groups"]
    )
    await expect(section(page, "GPUs")).to_contain_text("nvidia.tesla.k801 of 4 free")
    cards = page.get_by_role("listitem", name=node)
    for words, count in ((f"{ours.member.name} in {ours.name}", 2), ("others", 1), ("free", 1)):
        await expect(cards.get_by_role("img", name=words)).to_have_count(count)
    why = "It needs 1 nvidia.com/gpu, and the max of root-ours is 2, with 2 in use."
    await expect(row(page, "Queue", MARKUP).locator(".place, .why, .start")).to_have_text(
        ["1", why, "in 3 days"]
    )
    await expect(row(page, "Queue", "last").locator(".place")).to_have_text("2")
    await expect(row(page, "Running", "early")).to_contain_text(node)
    assert not re.search(f"private|{theirs.name}|{theirs.member.name}", await page.content())

    await press(page, "theirs")
    await expect(section(page, "Queue")).to_contain_text("Nothing is waiting.")
    await press(page, "root-theirs ×")  # noqa: RUF001
    await expect(row(page, "Queue", "last")).to_be_visible()
    await page.set_viewport_size({"width": 340, "height": 700})
    assert await page.evaluate("document.documentElement.scrollWidth") == 340

    cell = await figures.nth(3).element_handle()
    await ours.api.cancel(running)
    await until(lambda: ours.api.workloads(phase_in=["QUEUED"]), [])
    await status_becomes(page, "Live")
    await expect(figures).to_have_text(["1", "2", "1", "0", "2"])
    assert await cell.evaluate("(cell) => cell.isConnected"), "it was drawn anew"


async def test_the_overview_from_an_empty_cluster_to_a_large_one_and_through_trouble(world, page):
    person = await world.person()
    await visit(page, world, person, "/api/overview")
    await expect(page.locator(".empty")).to_contain_text(
        ["no quota tree", "Nothing is waiting", "has no GPUs", "Nothing is running"]
    )

    # Hidden, it asks for nothing, even though its token runs out.
    await set_hidden(page, True)
    await status_becomes(page, "Paused")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    await page.clock.fast_forward("02:00:00")
    teams = [{"name": f"team-{n}", "namespaces": [f"team-{n}"]} for n in range(60)]
    teams[59]["min"] = {"memory": "1536Mi"}
    first, second, _ = await asyncio.gather(
        world.node("a100", 150, offers={"rdma/hca": "300"}),
        world.node("k80", 150),
        world.admin.apply(tree_text({"name": "root", "min": {"memory": "2Ti"}, "children": teams})),
    )
    await until(world.admin.classes, lambda found: found.get("nvidia.tesla.k80") == (150, 150))
    assert asked == []
    await set_hidden(page, False)
    await expect(page.locator("dd").first).to_have_text("300 of 300")
    assert any(url.endswith("/token") for url in asked)

    await expect(row(page, "Quota", "root").locator(".guaranteed")).to_have_text("2 TiB")
    await press(page, "Show 48 more")
    await expect(row(page, "Quota", "team-59").locator(".guaranteed")).to_have_text("1.5 GiB")
    nodes = section(page, "GPUs").locator(".nodes li")
    await expect(nodes).to_have_text([re.compile(f"^{first}.*150 free$")])
    await press(page, "Next")
    await expect(nodes).to_have_text([re.compile(f"^{second}.*150 free$")])
    await page.get_by_role("searchbox").fill(first)
    await page.keyboard.press("Enter")
    await expect(nodes).to_contain_text([first])

    alert = page.get_by_role("alert")
    await page.context.set_offline(True)
    await status_becomes(page, "Not live")
    await expect(alert).to_contain_text("Moorage does not answer. This is how things stood at")
    await expect(nodes).to_contain_text([first])
    await page.context.set_offline(False)
    await page.route("**/graphql", lambda proxy: proxy.fulfill(status=502, json={"errors": []}))
    await status_becomes(page, "Not live")
    await expect(alert).to_contain_text("Moorage does not answer (502).")
    await page.unroute("**/graphql")
    await world.realm.call("PUT", body={"adminEventsEnabled": False})
    try:
        await until(world.admin.stale)
        await status_becomes(page, "Stale")
        await expect(alert).to_contain_text("copy of users and groups has been stale")
    finally:
        await world.realm.call("PUT", body={"adminEventsEnabled": True})
        await until(world.admin.stale, set())

    await world.admin.update("User", person.id, enabled=False)
    await status_becomes(page, "Not live")
    await expect(section(page, "Quota")).to_have_count(0)
    await page.clock.fast_forward("02:00:00")
    await expect(page.get_by_role("button", name="Sign in")).to_be_visible()


async def test_the_playground_runs_an_example_and_a_subscription(world, page):
    team = await world.team()
    waiting = await team.launch()
    await visit(page, world, team.member, "/api/graphql")
    result = page.get_by_role("region", name="Result Window")

    await page.get_by_role("tab", name="MyWorkloads").click()
    await press(page, "Execute query")
    await expect(result).to_contain_text(waiting["id"])

    text = f"subscription {{ workload(id: {json.dumps(waiting['id'])}) {{ now: phase }} }}"
    editor = page.locator(".graphiql-query-editor .CodeMirror")
    await editor.evaluate(REPLACE_AND_RUN_AT_ONCE, text)
    await expect(result).to_contain_text('"now": "QUEUED"')
    await team.api.cancel(waiting)
    await expect(result).to_contain_text('"now": "CANCELLED"')

    # One sign-in serves both pages.
    await page.get_by_role("link", name="Overview").click()
    await expect(page.get_by_role("status")).to_have_text("Live")
    async with page.expect_navigation():
        await press(page, "Sign out")
    await press(page, "Sign in")
    await expect(page.locator("#password")).to_be_visible()
