"""Tries things on the real API server under any user's name, mostly as dry runs."""

import asyncio
import base64
import json
import ssl
from pathlib import Path

import httpx

from graphql_api.backends.kube import MERGE_PATCH
from graphql_api.backends.resources import Resource
from graphql_api.base.documents import merged, nest
from graphql_api.foreign.kinds import KINDS
from graphql_api.foreign.marks import GATE, HELD, RELEASED
from graphql_api.install.cluster import USER_NAME
from tests.support.work import work

USER = "ana"
_PLURALS = {kind.name: kind.resource.plural for kind in KINDS} | {"Namespace": "namespaces"}


def held(kind, namespace, *arguments, **options):
    """A manifest, as the webhook leaves it."""
    hold = nest(kind.suspend, True) if kind.suspend else gates(GATE)
    manifest = work(kind.resource, namespace, *arguments, **options)
    return merged(manifest, hold | labelled({HELD: kind.name}))


def released(kind, namespace, *arguments, **options):
    """A manifest, as Moorage's release leaves it."""
    return merged(held(kind, namespace, *arguments, **options), lifted(kind) | noted("1"))


def lifted(kind, value=False):
    return nest(kind.suspend, value) if kind.suspend else {"spec": {"schedulingGates": None}}


def gates(*names):
    return {"spec": {"schedulingGates": [{"name": name} for name in names]}}


def labelled(labels):
    return {"metadata": {"labels": labels}}


def noted(note):
    return {"metadata": {"annotations": {RELEASED: note}}}


class Trials:
    """Notes what is expected of each act, so that `verdicts` shows all that went otherwise.

    Everybody is a cluster administrator unless `groups` says otherwise, so only a policy refuses.
    """

    def __init__(self, kubeconfig):
        given = json.loads(Path(kubeconfig).read_text())
        cluster = given["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.client = httpx.AsyncClient(
            base_url=cluster["server"],
            verify=ssl.create_default_context(cadata=authority),
            headers={"Authorization": f"Bearer {given['users'][0]['user']['token']}"},
            timeout=30,
            trust_env=False,
        )
        self._acts = {}

    async def given(self, manifest):
        """Creates it for real, as Moorage."""
        answer = await self.send(manifest, by=USER_NAME, dry_run=False)
        assert answer.is_success, answer.text
        return answer.json()

    def allows(self, act, manifest, patch=None, **options):
        self.refuses(act, None, manifest, patch, **options)

    def refuses(self, act, saying, manifest, patch=None, **options):
        """Without a patch, the act is to create it. A list is a JSON patch."""
        name = f"{manifest['kind']}: {act}"
        assert name not in self._acts
        self._acts[name] = (saying, manifest, patch, options)

    async def verdicts(self):
        """Empty if all went as expected."""
        acts, self._acts = self._acts, {}
        turns = asyncio.Semaphore(4)

        async def surprise(saying, manifest, patch, options):
            async with turns:
                answer = await self.send(manifest, patch, **options)
            if answer.is_success:
                return saying and "allowed"
            message = answer.json()["message"]
            return None if saying and saying in message else message

        surprises = await asyncio.gather(*(surprise(*each) for each in acts.values()))
        return [f"{act}: {each}" for act, each in zip(acts, surprises, strict=True) if each]

    async def send(
        self,
        manifest,
        patch=None,
        *,
        by=USER,
        groups=("system:masters",),
        part="",
        method=None,
        dry_run=True,
    ):
        metadata, kind = manifest["metadata"], manifest["kind"]
        resource = Resource(manifest["apiVersion"], kind, _PLURALS[kind])
        name = None if patch is None else metadata["name"]
        path = f"{resource.path(metadata.get('namespace'), name)}/{part}".rstrip("/")
        method = method or ("POST" if patch is None else "PATCH")
        headers = [("Impersonate-User", by), *(("Impersonate-Group", each) for each in groups)]
        if method == "PATCH":
            is_steps = isinstance(patch, list)
            headers += [
                ("Content-Type", "application/json-patch+json" if is_steps else MERGE_PATCH)
            ]
        return await self.client.request(
            method,
            path,
            json=manifest if patch is None else patch or None,
            params={"dryRun": "All"} if dry_run else {},
            headers=headers,
        )
