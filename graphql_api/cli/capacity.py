"""`moorage tree` and `moorage gpus`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import CPU, GIB, MEMORY, NVIDIA_GPU, is_gpu, parse_quantity
from graphql_api.cli import output
from graphql_api.cli.online import online
from graphql_api.cli.output import AsJson, Row, Styled

if TYPE_CHECKING:
    from graphql_api.client.session import Session

_TREE = """{ quotaTree { warnings nodes { id name parentId namespaces policy
  min max effectiveMin effectiveMax used borrowed pending } } }"""
_DEVICES = """query($first: Int!, $after: String) {
  extendedResources(first: $first, after: $after) { pageInfo { hasNextPage endCursor }
    edges { node { id node resourceName properties free shareable memoryFree problem
      holders { workloadId user group memory } } } } }"""
_CLASSES = "{ resourceClasses { name displayName total free problem } }"
# By title: the field, and the style of an amount that is not 0.
_AMOUNTS = {
    "GUARANTEED": ("effectiveMin", ""),
    "MAX": ("effectiveMax", ""),
    "USED": ("used", "green"),
    "BORROWED": ("borrowed", "magenta"),
    "WAITING": ("pending", "yellow"),
}


@online
async def tree(
    api: "Session",
    resource: Annotated[
        str | None,
        typer.Option(
            "--resource", "-r", metavar="NAME", help="Such as cpu or memory. The default is GPUs."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each team's quota, and what it uses and waits for."""
    found = await api.field(_TREE)
    if as_json:
        return output.show_json(found)
    if nodes := found and found["nodes"]:
        shown = _resource_to_show(nodes, resource)
        title = f"QUOTA OF {shown}"
        rows = tree_rows(nodes, shown)
        output.show_table((title, *_AMOUNTS), rows, numbers=_AMOUNTS, elastic=[title])
    else:
        output.say("This cluster has no quota tree.")
    return output.warn(found["warnings"] if found else [])


def _resource_to_show(nodes: Sequence[Document], wanted: str | None) -> str:
    limited = sorted({name for node in nodes for name in (*node["min"], *node["max"])})
    gpus = [NVIDIA_GPU] if NVIDIA_GPU in limited else [*filter(is_gpu, limited)]
    if wanted in (None, "gpu"):
        return next(iter(gpus if wanted else gpus or limited), NVIDIA_GPU)
    known = sorted({CPU, MEMORY, NVIDIA_GPU, *limited, *nodes[0]["used"], *nodes[0]["pending"]})
    if wanted not in known:
        raise BadInput("--resource", f"must be one of {', '.join(known)}")
    return wanted


def tree_rows(nodes: Sequence[Document], resource: str) -> list[Row]:
    children = defaultdict(list)
    for node in nodes:
        children[node["parentId"]].append(node)

    def rows(node: Document, branch: str, indent: str) -> list[Row]:
        found: list[Row] = [(branch + node["name"], *_amounts(node, resource))]
        for child in (own := children[node["id"]]):
            fork, stem = ("└─ ", "   ") if child is own[-1] else ("├─ ", "│  ")
            found += rows(child, indent + fork, indent + stem)
        return found

    return [row for root in children[None] for row in rows(root, "", "")]


def _amounts(node: Document, resource: str) -> list[Styled]:
    cells = []
    for field, style in _AMOUNTS.values():
        amount = node[field].get(resource, "-" if field == "effectiveMax" else "0")
        if resource == MEMORY and amount not in ("-", "0"):
            amount = _gibibytes(amount)
        cells.append(Styled(amount, "dim" if amount == "0" else style))
    return cells


@online
async def gpus(
    api: "Session",
    classes: Annotated[
        bool, typer.Option("--classes", help="List the classes that --gpu-class takes instead.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the GPUs by node and model, and who holds them."""
    if classes:
        found = await api.field(_CLASSES)
    else:
        found = [each for each in await api.rows(_DEVICES) if _is_card(each)]
    if as_json:
        output.show_json(found)
    elif not found:
        output.say("This cluster has no GPUs now.")
    elif classes:
        rows = [(c["name"], _share(c["free"], c["total"]), c["problem"]) for c in found]
        titles = ("CLASS", "FREE", "PROBLEM" * any(each["problem"] for each in found))
        output.show_table(titles, rows, numbers=["FREE"], elastic=["PROBLEM"])
    else:
        output.show_table(
            ("NODE", "MODEL", "MEMORY", "FREE", "HELD BY"),
            gpu_rows(found),
            numbers=("MEMORY", "FREE"),
            elastic=("NODE", "MODEL", "HELD BY"),
        )


def gpu_rows(devices: Sequence[Document]) -> list[Row]:
    alike = defaultdict(list)
    for device in devices:
        properties = device["properties"]
        model = properties.get("model", device["resourceName"])
        alike[device["node"], model, properties.get(MEMORY)].append(device)
    return [
        (
            node,
            model,
            _gibibytes(memory) if memory else "-",
            _share(sum(card["free"] for card in cards), len(cards)),
            _holders(cards),
        )
        for (node, model, memory), cards in alike.items()
    ]


def _is_card(device: Document) -> bool:
    return device["properties"].get("kind") == "gpu" or is_gpu(device["resourceName"])


def _holders(cards: Sequence[Document]) -> str:
    held = Counter(
        (holder["user"] or holder["group"] or "others", holder["memory"])
        for card in cards
        for holder in card["holders"]
    )
    parts = [
        f"{who} {count}" + (f"x{_gibibytes(share)}" if share else "")
        for (who, share), count in held.most_common()
    ]
    problems = dict.fromkeys(f"({card['problem']})" for card in cards if card["problem"])
    return ", ".join([*parts, *problems])


def _share(free: int, total: int) -> Styled:
    return Styled(f"{free}/{total}", "green" if free else "dim")


def _gibibytes(quantity: str) -> str:
    try:
        return f"{parse_quantity(MEMORY, quantity) / GIB:.1f}".removesuffix(".0") + "Gi"
    except ValueError:  # A driver may give a card's "memory" as any text.
        return quantity
