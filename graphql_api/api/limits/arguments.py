"""How much work a document's arguments are to validate, and how often each variable is read."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from graphql import (
    DocumentNode,
    ExecutableDefinitionNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    InlineFragmentNode,
    SelectionNode,
    SelectionSetNode,
    Token,
    TokenKind,
)

_CHARACTERS_LIKE_A_TOKEN = 1000
_NESTING = {
    TokenKind.BRACE_L: 1,
    TokenKind.BRACKET_L: 1,
    TokenKind.BRACE_R: -1,
    TokenKind.BRACKET_R: -1,
}

_Path = tuple[int | str, ...]


@dataclass(frozen=True)
class Arguments:
    # Validation compares each repeat of a field with every other, so those count that often.
    tokens: int
    variable_uses: Counter[str]
    # Of lists and objects within each other.
    depth: int


def weigh(document: DocumentNode, *, most_fields: int, most_tokens: int) -> Arguments | None:
    """With fragments written out. None past `most_fields`; it stops counting past `most_tokens`."""
    repeats: Counter[_Path] = Counter()
    sizes: dict[_Path, int] = defaultdict(int)
    uses: Counter[str] = Counter()
    fields = plain = depth = 0
    for path, node in _written_out(document):
        if (fields := fields + (not isinstance(node, InlineFragmentNode))) > most_fields:
            return None
        size = level = 0
        for token in _tokens(node):
            size += 1 + (token.end - token.start) // _CHARACTERS_LIKE_A_TOKEN
            level += _NESTING.get(token.kind, 0)
            depth = max(depth, level)
            if token.prev and token.prev.kind is TokenKind.DOLLAR:
                uses[token.value or ""] += 1
        if (plain := plain + size) > most_tokens:
            return Arguments(plain, uses, depth)
        if isinstance(node, FieldNode) and node.arguments:
            repeats[path] += 1
            sizes[path] += size
    compared = sum((count - 1) * sizes[path] for path, count in repeats.items())
    return Arguments(plain + compared, uses, depth)


def _written_out(document: DocumentNode) -> Iterator[tuple[_Path, SelectionNode]]:
    """Each selection, with its place in the answer."""
    definitions = [d for d in document.definitions if isinstance(d, ExecutableDefinitionNode)]
    fragments = {d.name.value: d for d in definitions if isinstance(d, FragmentDefinitionNode)}
    reached: set[int] = set()
    # Operations first, then the fragments that none of them uses.
    for root in sorted(definitions, key=lambda each: isinstance(each, FragmentDefinitionNode)):
        pending: list[tuple[SelectionSetNode, _Path, tuple[int, ...]]] = []
        if id(root) not in reached:
            pending.append((root.selection_set, (id(root),), (id(root),)))
        while pending:
            block, above, within = pending.pop()
            for node in block.selections:
                is_field = isinstance(node, FieldNode)
                path = (*above, _key(node)) if is_field else above
                yield path, node
                if isinstance(node, FragmentSpreadNode):
                    if (fragment := fragments.get(node.name.value)) and id(fragment) not in within:
                        reached.add(id(fragment))
                        pending.append((fragment.selection_set, path, (*within, id(fragment))))
                elif inner := getattr(node, "selection_set", None):
                    pending.append((inner, path, within))


def _key(node: SelectionNode) -> str:
    assert isinstance(node, FieldNode)
    return (node.alias or node.name).value


def _tokens(node: SelectionNode) -> Iterator[Token]:
    for part in (*(getattr(node, "arguments", None) or ()), *(node.directives or ())):
        assert part.loc
        token: Token | None = part.loc.start_token
        while token and token.start < part.loc.end:
            yield token
            token = token.next
