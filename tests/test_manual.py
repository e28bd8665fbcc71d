"""The manual's links, index and examples. Its lists, such as of settings, are tested elsewhere."""

import re
from pathlib import Path

from graphql import build_ast_schema, parse, validate

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = {page: page.read_text() for page in (README, *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def prose(page):
    return BLOCK.sub("", PAGES[page])


def blocks(page, language):
    return [code for named, code in BLOCK.findall(PAGES[page]) if named == language]


def links(page):
    """Each relative link, as its file and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readmes_tables_have_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?\.md)\)", PAGES[README], re.MULTILINE)
    assert {ROOT / each for each in listed} == PAGES.keys() - {README}


def test_every_module_that_is_named_exists():
    folders = ("graphql_api", "tests", "benchmarks", "scripts")
    modules = "".join(f"{file}\n" for each in folders for file in ROOT.glob(f"{each}/**/*.py"))
    named = [name for page in PAGES for name in re.findall(r"`([\w/]+\.py)`", prose(page))]
    assert named
    assert [name for name in named if f"/{name}\n" not in modules] == []


def test_every_graphql_example_is_valid():
    definitions = parse((ROOT / "schema.graphql").read_text(), no_location=True)
    schema = build_ast_schema(definitions, assume_valid=True)
    examples = [(page, code) for page in PAGES for code in blocks(page, "graphql")]
    invalid = [
        f"{page.name}: {error.message}"
        for page, code in examples
        for error in validate(schema, parse(code))
    ]
    assert examples
    assert invalid == []


def test_every_file_in_examples_is_used_by_a_test():
    tests = [file.read_text() for file in ROOT.glob("tests/*/test_*.py")]
    # The newcomer's tests run this page's shell commands.
    users = "".join([*tests, *blocks(ROOT / "docs/local-cluster.md", "sh")])
    examples = [f"examples/{file.name}" for file in ROOT.glob("examples/*")]
    assert examples
    assert [each for each in examples if each not in users] == []
