"""The spec of a Group: the fields of the API, then its members and its grants."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import CPU, LARGEST_INT, format_gibibytes
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import Leaf, Shape, texts
from graphql_api.definitions.store import Store
from graphql_api.identity import group_fields
from graphql_api.identity.group_fields import FIELDS, Form, encode_attributes
from graphql_api.identity.lookups import AttributeValues
from graphql_api.identity.model import Attributes, Group
from graphql_api.manifests.credentials import masked, unmasked
from graphql_api.manifests.site import Site, is_sound

ADMINS = "admins"
MEMBERS = "members"
WRITABLE = "writable"

_SHAPES: Mapping[Form, Shape] = {
    group_fields.TEXT: Leaf.TEXT,
    group_fields.LABEL: Leaf.TEXT,
    group_fields.USERNAMES: [Leaf.TEXT],
    group_fields.VARIABLES: [texts("name", "value")],
}
FIELD_SHAPES: Mapping[str, Shape] = {
    name: _SHAPES.get(each.form, Leaf.ANY) for name, each in FIELDS.items()
}


def granting_stores(site: Site) -> dict[str, Store[Any]]:
    """By the key that lists their grants, such as `instanceTypes`."""
    return {store.kind.grants_key: store for store in site.stores if store.kind.grants_key}


def attributes_given(spec: Reader, stored: AttributeValues) -> AttributeValues:
    """The attributes that `spec` sets. One that means what is stored keeps its spelling."""
    wanted: AttributeValues = {}
    for name, entry in spec.entries().items():
        if name not in FIELDS or name == ADMINS:
            continue
        attribute, form = FIELDS[name].attribute, FIELDS[name].form
        before = form.read(Attributes(stored), attribute)
        value = _api_value(form, entry, before)
        if value is not None and value == before:
            wanted[attribute] = stored[attribute]
        else:
            try:
                wanted |= encode_attributes({name: value})
            except BadInput as error:
                raise entry.error(error.problem) from None
    return wanted


def _api_value(form: Form, entry: Reader, before: Any) -> Any:
    if not entry.is_set:
        return None
    if form is group_fields.FLAG:
        return entry.flag()
    if form is group_fields.GIBIBYTES:
        return float(format_gibibytes(entry.size() or 0))
    if form is group_fields.CORES:
        return (entry.quantity(CPU) or 0) / 1000
    if form is group_fields.COUNT:
        thousandths = entry.quantity(CPU) or 0
        # A deadline of 2000m would be two seconds, and not that many minutes.
        has_unit = str(entry.value).strip().endswith("m")
        if has_unit or thousandths % 1000 or thousandths // 1000 > LARGEST_INT:
            raise entry.error(f"must be a whole number with no unit, and at most {LARGEST_INT}")
        return thousandths // 1000
    return unmasked(entry.value, before) if form is group_fields.TEXT else entry.value


def shown_fields(group: Group, left_out: list[str]) -> Document:
    """Those that are set, and are neither secret nor malformed."""
    spec: Document = {}
    for name, each in FIELDS.items():
        if name == ADMINS or not group.attributes.text(each.attribute):
            continue
        if each.attribute in group_fields.CONFIDENTIAL:
            left_out.append(f"spec.{name}, which is secret")
            continue
        value = _written(each.form, each.form.read(group.attributes, each.attribute))
        if value is None or not _can_be_applied(name, value):
            left_out.append(f"spec.{name}, which is malformed")
            continue
        spec[name] = masked(value) if isinstance(value, str) else value
        if spec[name] != value:
            left_out.append(f"the credentials in spec.{name}")
        elif isinstance(value, dict) and len(value) < len(group.attributes[each.attribute]):
            left_out.append(f"what is malformed in spec.{name}")
    return spec


def _written(form: Form, value: Any) -> Any:
    if value is not None and form is group_fields.GIBIBYTES:
        return f"{group_fields.GIBIBYTES.write('', value)[0]}i"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _can_be_applied(name: str, value: Any) -> bool:
    try:
        attributes_given(Reader({name: value}), {})
    except BadInput:
        return False
    return True


def grants_given(store: Store[Any], listed: Reader) -> Iterator[tuple[Reader, str]]:
    """Each name, with its role. An item is a name, or has `name` and `writable`."""
    for item in listed.items():
        name = item.at("name") if isinstance(item.value, dict) else item
        roles = store.roles(name.required(f"name the {store.kind.noun}").text())
        is_writer = isinstance(item.value, dict) and item.at(WRITABLE).flag()
        yield name, roles.write if is_writer and roles.write else roles.read


def grant_shape(store: Store[Any], item: Any) -> Shape:
    if not isinstance(item, dict):
        return Leaf.TEXT
    return texts("name") | ({WRITABLE: Leaf.ANY} if store.kind.has_write_role else {})


def grants_held(store: Store[Any], roles: frozenset[str]) -> dict[str, str]:
    """By name, the strongest role. A grant of what is absent or malformed is no text's affair."""
    names = {name for role in roles if (name := store.name_granted_by(role))}
    return {
        name: next(role for role in reversed(store.roles(name).all) if role in roles)
        for name in sorted(names)
        if is_sound(store.get(name))
    }
