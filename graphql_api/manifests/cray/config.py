"""What `cray uas admin config` shows."""

from graphql_api.base.documents import Document
from graphql_api.base.errors import NotFound
from graphql_api.catalog.images import default_login_image
from graphql_api.definitions.grants import granted_to
from graphql_api.identity.caller import Caller
from graphql_api.manifests.cray.answers import Answers
from graphql_api.manifests.cray.forms import FORMS, Form
from graphql_api.manifests.site import Site


class CrayConfig:
    def __init__(self, site: Site) -> None:
        self._site = site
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

    def _answers(self) -> Answers:
        return Answers({form: store.all() for form, store in self._stores.items()})
