"""Creates or updates what a text of manifests describes. Nothing is written until all is valid."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from graphql_api.backends.resources import NAMESPACES, OWN_VERSION, Resource
from graphql_api.base.errors import BadInput, MoorageError
from graphql_api.base.names import shortened
from graphql_api.definitions.reader import Malformed, Reader
from graphql_api.identity.caller import Caller
from graphql_api.manifests.cray.entries import with_entries_translated
from graphql_api.manifests.cray.forms import Translated
from graphql_api.manifests.definitions import (
    DatasetTarget,
    DefaultableTarget,
    DefinitionTarget,
    TreeTarget,
)
from graphql_api.manifests.groups import GROUP, GroupTarget
from graphql_api.manifests.objects import NamespaceTarget
from graphql_api.manifests.shapes import unknown_field
from graphql_api.manifests.site import Site
from graphql_api.manifests.target import Batch, Outcome, Precondition, Target
from graphql_api.manifests.text import WrittenMapping, line_of, parse_manifests
from graphql_api.manifests.users import USER, UserTarget

MakeTarget = Callable[[Site, Reader], Target]

_TOP_KEYS = ("apiVersion", "kind", "metadata", "spec", "status")


@dataclass(frozen=True)
class Applied:
    kind: str
    name: str
    outcome: Outcome


@dataclass(frozen=True)
class ApplyResult:
    objects: list[Applied]
    warnings: list[str]


class Applier:
    def __init__(self, site: Site, last: Mapping[Resource, MakeTarget] | None = None) -> None:
        """`last` are kinds of the packages above this one, which may refer to all others."""
        self._site = site
        # Each kind's version and target, with what is referred to before what refers to it.
        self._kinds: dict[str, tuple[str, MakeTarget]] = {
            NAMESPACES.kind: (NAMESPACES.api_version, NamespaceTarget)
        }
        special = {
            site.catalog.datasets: DatasetTarget,
            site.catalog.images: DefaultableTarget,
            site.catalog.uai_classes: DefaultableTarget,
            site.trees.store: TreeTarget,
        }
        for store in site.stores:
            resource = store.kind.resource
            target = special.get(store, DefinitionTarget)
            self._kinds[resource.kind] = (resource.api_version, partial(target, store))
        self._kinds |= {USER: (OWN_VERSION, UserTarget), GROUP: (OWN_VERSION, GroupTarget)}
        self._kinds |= {kind.kind: (kind.api_version, make) for kind, make in (last or {}).items()}

    async def apply(self, caller: Caller, text: str, *, dry_run: bool) -> ApplyResult:
        targets = await asyncio.to_thread(self.read, text)
        return await self._carry_out(Batch(caller), targets, dry_run=dry_run)

    async def put(self, caller: Caller, manifest: Translated, precondition: Precondition) -> None:
        with _located("", manifest):
            target = self._target(Reader(manifest))
        await self._carry_out(Batch(caller, precondition), [target], dry_run=False)

    async def _carry_out(
        self, batch: Batch, targets: list[Target], *, dry_run: bool
    ) -> ApplyResult:
        in_order = [target for kind in self._kinds for target in targets if target.kind == kind]
        outcomes = {}
        for target in in_order:
            with _located(target.title, target.given.value):
                outcomes[target] = await target.rehearse(batch)
            if outcomes[target] is not Outcome.UNCHANGED:
                batch.changing.add(target.kind)
        for target in in_order:
            with _located(target.title, target.given.value):
                await target.rehearse_together(batch)
        to_write = [t for t in in_order if not dry_run and outcomes[t] is not Outcome.UNCHANGED]
        kinds = list(self._kinds)
        to_write.sort(key=lambda target: (kinds.index(target.kind), target.comes_last))
        for written, target in enumerate(to_write):
            try:
                with _located(target.title, target.given.value):
                    outcomes[target] = await target.write(batch)
            except MoorageError as error:
                if batch.precondition is None:  # Otherwise it is one object, and no text.
                    error.add_note(
                        f"It stopped at {target.title}, after writing {written} other objects. "
                        "Applying the same text again is safe."
                    )
                raise
        return ApplyResult(
            [Applied(target.kind, target.name, outcomes[target]) for target in targets],
            [f"{target.title}: {warning}" for target in targets for warning in target.warnings],
        )

    def read(self, text: str) -> list[Target]:
        targets: dict[str, Target] = {}
        for number, manifest in with_entries_translated(parse_manifests(text), self._site.stored):
            with _located(f"object {number}", manifest):
                target = self._target(Reader(manifest))
                if (first := targets.setdefault(target.slot, target)) is not target:
                    line = first.given.value.line
                    raise BadInput("", f"is a second {target.slot}, after line {line}; keep one")
        return list(targets.values())

    def _target(self, given: Reader) -> Target:
        unknown = [entry for key, entry in given.entries().items() if key not in _TOP_KEYS]
        # A kind that is not taken says more than the fields that come with it.
        kind = given.at("kind").choice(self._kinds)
        if unknown:
            raise unknown_field(unknown[0], _TOP_KEYS)
        given.at("kind").required(f"use one of {', '.join(self._kinds)}")
        version, target = self._kinds[kind]
        given.at("apiVersion").required(f"use {version}").choice([version])
        given.at("metadata", "name").required("every object needs one")
        return target(self._site, given)


@contextlib.contextmanager
def _located(title: str, manifest: WrittenMapping) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        if isinstance(manifest, Translated):
            raise manifest.reword(error) from None
        path = error.path if isinstance(error, Malformed) else error.field.split(".")
        field = f"{title}, {shortened(error.field, 200)}" if error.field else title
        raise BadInput(field, f"line {line_of(manifest, path)}: {error.problem}") from None
