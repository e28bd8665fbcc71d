"""Turns what `cray uas admin config ... list` prints into manifests.

A class comes with copies of its image, resource specification and volumes, so most are repeated.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import shortened
from graphql_api.definitions.editor import DEFINITION_NAME
from graphql_api.definitions.reader import Reader
from graphql_api.manifests.cray.forms import (
    CLASS,
    FORMS,
    IMAGE,
    RESOURCE,
    VOLUME,
    Form,
    Stored,
    Translated,
    translated,
)
from graphql_api.manifests.text import WrittenMapping, line_of

_COPIES = ("uai_image", "resource_config", "volume_mounts")


def with_entries_translated(
    written: Sequence[WrittenMapping], stored: Stored
) -> Iterator[tuple[int, WrittenMapping]]:
    """Each manifest, with the number of the object that it comes from."""
    seen: dict[tuple[Form, str], _Part] = {}
    for number, entry in enumerate(written, start=1):
        if (form := _form_of(entry)) is None:
            yield number, entry
            continue
        for part in _Entry(form, number, entry).parts():
            first = seen.setdefault((part.form, part.name), part)
            if first is part:
                yield number, part.manifest(stored)
            else:
                part.check_repeats(first)


def _form_of(entry: WrittenMapping) -> Form | None:
    if "kind" in entry or not any(form.id_field in entry for form in FORMS):
        return None
    # A class has the ids of the others too, and may have lost its own.
    return max(FORMS, key=lambda form: len(entry.keys() & {form.id_field, *form.fields}))


@dataclass(frozen=True)
class _Entry:
    form: Form
    number: int
    written: WrittenMapping

    def parts(self) -> list["_Part"]:
        given = Reader(self.written)
        with self._locating():
            if self.form is not CLASS:
                return [self._part(self.form, given)]
            uai_class = self._part(CLASS, given, _COPIES)
            image, size, volumes = map(given.at, _COPIES)
            images = [self._part(IMAGE, image)] if image.is_set else []
            sizes = [self._part(RESOURCE, size)] if size.is_set else []
            mounts = [self._part(VOLUME, each) for each in volumes.items()]
            _refer(uai_class, "image_id", images)
            _refer(uai_class, "resource_id", sizes)
            _refer(uai_class, "volume_list", mounts)
            return [*images, *sizes, *mounts, uai_class]

    def line(self, field: str) -> int:
        steps = re.findall(r"\[([0-9]{1,9})\]|([^.\[]+)", field)
        return line_of(self.written, (key or int(index) for index, key in steps))

    def error(self, field: str, problem: str) -> BadInput:
        name = self.written.get(self.form.id_field)
        title = f"entry {self.number}"
        if DEFINITION_NAME.allows(name):
            title += f' ({self.form.noun} "{name}")'
        where = f"{title}, {shortened(field, 200)}" if field else title
        return BadInput(where, f"line {self.line(field)}: {problem}")

    def _part(self, form: Form, given: Reader, passing: tuple[str, ...] = ()) -> "_Part":
        spec = form.spec(given, passing=(form.id_field, *passing))
        form.check(given)
        name = given.at(form.id_field).required("it becomes the object's name")
        return _Part(self, form, name.name(DEFINITION_NAME), given, spec)

    @contextlib.contextmanager
    def _locating(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise self.error(error.field, error.problem) from None


@dataclass(frozen=True)
class _Part:
    """An entry, or a copy inside one."""

    entry: _Entry
    form: Form
    name: str
    given: Reader
    spec: Document

    def manifest(self, stored: Stored) -> Translated:
        manifest = translated(self.form, self.name, self.spec, stored, self._reword)
        manifest.line = self.entry.line(self.given.where)
        return manifest

    def check_repeats(self, first: "_Part") -> None:
        for name, field in self.form.fields.items():
            if _held(self.spec, field.key) != _held(first.spec, field.key):
                line = first.entry.line(first.given.at(name).where)
                raise self.entry.error(
                    self.given.at(name).where,
                    f'differs from line {line}, which has the same {self.form.noun} "{self.name}"; '
                    "make them agree",
                )

    def _reword(self, error: BadInput) -> BadInput:
        field = ".".join(filter(None, (self.given.where, error.field)))
        return self.entry.error(field, error.problem)


def _held(spec: Document, key: str) -> Document:
    return {k: v for k, v in spec.items() if k.partition(".")[0] == key and v is not None}


def _refer(uai_class: _Part, field: str, copies: list[_Part]) -> None:
    """A class that has only the copies uses those. One that also has ids must agree with them."""
    key, names = CLASS.fields[field].key, [copy.name for copy in copies]
    if names and key not in uai_class.spec:
        uai_class.spec[key] = names if copies[0].form is VOLUME else names[0]
    for copy in copies:
        used = uai_class.spec[key]
        if copy.name not in (used if isinstance(used, list) else [used]):
            own_id = copy.given.at(copy.form.id_field)
            raise own_id.error(f'is "{copy.name}", which the class does not have in {field}')
