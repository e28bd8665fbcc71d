"""What `cray uas admin config` does. A write is the `apply` of one object, with all its checks."""

import contextlib
import uuid
from collections.abc import Mapping
from typing import Any

from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput, Conflict, MoorageError, NotFound
from graphql_api.base.names import is_uuid
from graphql_api.catalog.catalog import UAI_LOCK
from graphql_api.catalog.images import Image, default_login_image
from graphql_api.catalog.uai_classes import default_class
from graphql_api.definitions.grants import granted_to
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.reader import Reader
from graphql_api.identity.caller import Caller
from graphql_api.manifests.apply import Applier
from graphql_api.manifests.cray.answers import Answers
from graphql_api.manifests.cray.forms import CLASS, FORMS, IMAGE, RESOURCE, VOLUME, Form, translated
from graphql_api.manifests.site import Site
from graphql_api.manifests.target import Precondition


class CrayConfig:
    def __init__(self, site: Site, applier: Applier) -> None:
        self._site = site
        self._applier = applier
        self._stores = {form: site.store_of(form.kind) for form in FORMS}

    def images_for(self, caller: Caller) -> Document:
        store = self._site.catalog.images
        default = default_login_image(store.all()) or ""
        visible = store.all() if caller.sees_all else self._granted_images(caller)
        if default_class(self._site.catalog.uai_classes.all()) is None:
            # Legacy mode then runs it without a grant.
            visible = [*visible, *filter(None, [store.get(default)])]
        urls = {each.name: each.value.url for each in visible if each.value}
        return {"default_image": urls.get(default), "image_list": sorted(set(urls.values()))}

    def all(self, form: Form) -> list[Document]:
        return self._answers().all(form)

    def one(self, form: Form, name: str) -> Document:
        if found := self._answers().named(form, name):
            return found
        raise NotFound(form.noun, name)

    def image_id(self, caller: Caller, imagename: str) -> str:
        """Several may have that reference. One that none has is returned as it is."""
        store = self._site.catalog.images
        candidates = (*self._granted_images(caller), *store.all())
        named = (each.name for each in candidates if each.value and each.value.url == imagename)
        return next(named, imagename)

    def default_class_id(self) -> str:
        if name := default_class(self._site.catalog.uai_classes.all()):
            return name
        raise NotFound(CLASS.noun, "default")

    async def create(self, caller: Caller, form: Form, given: Mapping[str, str]) -> Document:
        return await self._put(caller, form, str(uuid.uuid4()), given, is_new=True)

    async def update(
        self, caller: Caller, form: Form, name: str, given: Mapping[str, str]
    ) -> Document:
        self.one(form, name)
        return await self._put(caller, form, name, given, is_new=False)

    async def delete(self, caller: Caller, form: Form, name: str) -> Document:
        before = self._answers()
        deleted = await self._site.editor.delete(caller.actor, self._stores[form], name)
        return before.of(form, deleted)

    async def reset(self, caller: Caller) -> list[str]:
        """Jobs share the images and instance types, so of those only Cray's own go."""
        classes = self._stores[CLASS].all()
        classes.sort(key=lambda each: not dig(each.manifest, "spec", "creationClass"))
        doomed = [(CLASS, each) for each in classes]
        doomed += [(VOLUME, each) for each in self._stores[VOLUME].all()]
        for form in (RESOURCE, IMAGE):
            doomed += [(form, each) for each in self._stores[form].all() if _is_crays(each)]
        messages: list[str] = []
        for form, each in doomed:
            try:
                with contextlib.suppress(NotFound):
                    await self._site.editor.delete(caller.actor, self._stores[form], each.name)
            except MoorageError as error:
                error.add_note(f"It stopped after deleting {len(messages)} objects.")
                raise
            messages.append(f"Successfully deleted {form.noun} {each.name}")
        return messages

    async def _put(
        self, caller: Caller, form: Form, name: str, given: Mapping[str, str], *, is_new: bool
    ) -> Document:
        async def check() -> None:
            if not is_new:
                await self._stores[form].read_now(name)
            old = {} if is_new else self.one(form, name)
            form.check(Reader({**old, **given}))
            self._check_unique(form, given, old)

        spec = form.spec(Reader(given))
        manifest = translated(form, name, spec, self._site.stored, lambda error: error)
        shared = (UAI_LOCK,) if form.unique in given else ()
        await check()
        try:
            await self._applier.put(caller, manifest, Precondition(shared, check))
        except BadInput:
            await check()  # If the object has just gone, a field seemed to be missing.
            raise
        return self.one(form, name)

    def _check_unique(self, form: Form, given: Mapping[str, str], old: Document) -> None:
        if form.unique and (wanted := given.get(form.unique)) and wanted != old.get(form.unique):
            for other in self.all(form):
                if other.get(form.unique) == wanted:
                    taken_by = f'the {form.noun} "{other[form.id_field]}"'
                    raise Conflict(f'{form.unique}: "{wanted}" is taken by {taken_by}')

    def _granted_images(self, caller: Caller) -> list[Definition[Image]]:
        groups = filter(None, (*caller.groups(), self._site.directory.everyone))
        return [each.definition for each in granted_to(self._site.catalog.images, groups)]

    def _answers(self) -> Answers:
        return Answers({form: store.all() for form, store in self._stores.items()})


def _is_crays(definition: Definition[Any]) -> bool:
    """Its routes and its lists name everything by a UUID. A group's own image is never theirs."""
    return is_uuid(definition.name) and not dig(definition.manifest, "spec", "groupName")
