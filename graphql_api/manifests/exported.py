"""The text that `export` gives: YAML that reads back the same, with notes of what it lacks."""

from dataclasses import dataclass, field
from typing import Any

import yaml

from graphql_api.base.documents import Document
from graphql_api.manifests.scalars import needs_quotes

_PREFACE = """\
# A Moorage site, for `apply`. It never has passwords, Secrets, tokens, service accounts, the
# system's settings, workloads or files. Comments below name what else is left out.
# Applying it to the same site erases none of that.
"""


@dataclass
class Exported:
    kind: str
    name: str
    # None where the whole object is left out.
    manifest: Document | None = None
    left_out: list[str] = field(default_factory=list)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_delicate = needs_quotes(data) or not data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if is_delicate else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(objects: list[Exported]) -> str:
    parts = [_PREFACE]
    for each in objects:
        parts.append("---\n")
        for what in each.left_out:
            note = f'Left out of {each.kind} "{each.name}": {what}.'
            # A line break in a name must not end the comment.
            parts.append(f"# {''.join(c if c.isprintable() else '?' for c in note)}\n")
        if each.manifest:
            parts.append(
                yaml.dump(
                    each.manifest, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30
                )
            )
    return "".join(parts)
