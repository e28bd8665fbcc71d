"""What `cray uas admin config` does. A write is the `apply` of one object, with all its checks."""

import uuid
from collections.abc import Mapping

from graphql_api.base.documents import Document
from graphql_api.base.errors import Conflict, NotFound
from graphql_api.catalog.images import default_login_image
from graphql_api.definitions.grants import granted_to
from graphql_api.definitions.reader import Reader
from graphql_api.identity.caller import Caller
from graphql_api.manifests.apply import Applier
from graphql_api.manifests.cray.answers import Answers
from graphql_api.manifests.cray.forms import FORMS, Form, translated
from graphql_api.manifests.site import Site


class CrayConfig:
    def __init__(self, site: Site, applier: Applier) -> None:
        self._site = site
        self._applier = applier
        self._stores = {form: site.store_of(form.kind) for form in FORMS}

    def images_for(self, caller: Caller) -> Document:
        store = self._site.catalog.images
        groups = filter(None, (*caller.groups(), self._site.directory.everyone))
        granted = [each.definition for each in granted_to(store, groups)]
        visible = store.all() if caller.sees_all else granted
        urls = {each.name: each.value.url for each in visible if each.value}
        return {
            "default_image": urls.get(default_login_image(store.all()) or ""),
            "image_list": sorted(set(urls.values())),
        }

    def all(self, form: Form) -> list[Document]:
        return self._answers().all(form)

    def one(self, form: Form, name: str) -> Document:
        if found := self._answers().named(form, name):
            return found
        raise NotFound(form.noun, name)

    async def create(self, caller: Caller, form: Form, given: Mapping[str, str]) -> Document:
        return await self._put(caller, form, str(uuid.uuid4()), given, {})

    async def update(
        self, caller: Caller, form: Form, name: str, given: Mapping[str, str]
    ) -> Document:
        return await self._put(caller, form, name, given, self.one(form, name))

    async def delete(self, caller: Caller, form: Form, name: str) -> Document:
        before = self._answers()
        deleted = await self._site.editor.delete(caller.actor, self._stores[form], name)
        return before.of(form, deleted)

    async def _put(
        self, caller: Caller, form: Form, name: str, given: Mapping[str, str], old: Document
    ) -> Document:
        spec = form.spec(Reader(given))
        form.check(Reader({**old, **given}))
        if form.unique and (wanted := given.get(form.unique)) and wanted != old.get(form.unique):
            for other in self.all(form):
                if other.get(form.unique) == wanted:
                    taken_by = f'the {form.noun} "{other[form.id_field]}"'
                    raise Conflict(f'{form.unique}: "{wanted}" is taken by {taken_by}')
        manifest = translated(form, name, spec, self._site.stored, lambda error: error)
        await self._applier.put(caller, manifest)
        return self.one(form, name)

    def _answers(self) -> Answers:
        return Answers({form: store.all() for form, store in self._stores.items()})
