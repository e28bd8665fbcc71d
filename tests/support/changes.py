"""Every create, update and delete, each on objects of its own, and how to read those directly."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from graphql_api.backends.resources import CLAIMS, MANAGED, NAMESPACES, SECRETS
from graphql_api.base.documents import dig
from graphql_api.base.names import new_id
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.catalog.secrets import copy_name, group_secret_id
from tests.support.api import connect, disconnect
from tests.support.world import unique


@dataclass
class Named:
    id: str
    name: str


@dataclass
class Neighbours:
    """Groups and users that all scenes refer to, and none locks for long."""

    group: Named
    other_group: Named
    user: Named
    other_user: Named

    @classmethod
    async def create(cls, admin):
        name = unique("neighbour")
        groups = [
            await admin.create("Group", "id name", name=name, namespace=name),
            await admin.create("Group", "id name", name=unique("neighbour")),
        ]
        users = [
            await admin.create("User", "id name: username", username=unique("neighbour"))
            for _ in range(2)
        ]
        return cls(*(Named(**each) for each in groups + users))


class Scene:
    """The objects of one case. A request is this case's if it has one of `words` in it."""

    def __init__(self, world, neighbours):
        self.admin, self.kube, self.realm = world.admin, world.kube, world.realm
        self.neighbours = neighbours
        self.name = f"cut{new_id(10)}"
        self.words = {self.name: "NAME"}
        self.accounts = set()
        self._looks = {}

    def own(self, collection, id_):
        self.words.setdefault(id_, "ID")
        self.accounts.add(f"{collection}/{id_}")

    def in_general(self, text):
        """With all that differs between two scenes of one change taken out."""
        for word in sorted(self.words, key=len, reverse=True):
            text = text.replace(word, self.words[word])
        return re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "ID", text)

    async def state(self):
        return {what: self.in_general(repr(await look())) for what, look in self._looks.items()}

    async def clear(self):
        """Hundreds of groups would slow down every later test."""
        for path in self.accounts:
            await self.realm.call("DELETE", path)

    async def group(self, suffix="", **fields):
        group = Named(
            **await self.admin.create("Group", "id name", name=self.name + suffix, **fields)
        )
        self.own("groups", group.id)
        return group

    async def user(self, **fields):
        created = await self.admin.create("User", username=self.name, **fields)
        self.own("users", created["id"])
        return Named(created["id"], self.name)

    def create_bot(self, group):
        query = """mutation($group: String!, $name: String!) {
          createServiceAccount(group: $group, name: $name) { id } }"""
        return self.admin.field(query, group=group.id, name=self.name)

    async def bot(self, group):
        bot_id = (await self.create_bot(group))["id"]
        self.own("users", bot_id)
        return bot_id

    def set_group_secret(self, group, value):
        query = """mutation($group: String!, $name: String!, $value: String!) {
          setGroupSecret(group: $group, name: $name, values: [{key: "k", value: $value}]) { name }
        }"""
        return self.admin.field(query, group=group.id, name=self.name, value=value)

    async def copy_secret(self, secret_id):
        """As a launch in the neighbours' namespace would."""
        original = await self.kube.get(SECRETS, "hub", secret_id)
        namespace, name = self.neighbours.group.name, copy_name(secret_id)
        metadata = {"name": name, "namespace": namespace, "labels": MANAGED}
        await self.kube.create(SECRETS, {**original, "metadata": metadata})
        self.words[name] = "COPY"
        self.watch_object("copy", SECRETS, namespace, name, "data")

    def watch_object(self, what, resource, namespace, name, part="kind"):
        async def look():
            found = await self.kube.get(resource, namespace, name)
            return None if dig(found, "metadata", "deletionTimestamp") else dig(found, part)

        self._looks[what] = look

    def watch_secret(self, secret_id):
        self.words[secret_id] = "SECRET"
        self.watch_object("secret", SECRETS, "hub", secret_id, "data")

    def watch_role(self, role):
        async def look():
            holders = await self.realm.call("GET", f"roles/{role}/groups")
            return holders and sorted(group["name"] for group in holders)

        self._looks[self.in_general(role)] = look

    def watch_groups(self, *, members=False):
        async def facts(group):
            users = await self.realm.call("GET", f"groups/{group['id']}/members") if members else ()
            names = sorted(user["username"] for user in users if self.name not in user["username"])
            return group["name"], sorted(group["attributes"].items()), names

        async def look():
            groups = await self.realm.call(
                "GET", "groups", search=self.name, briefRepresentation="false"
            )
            return sorted([await facts(group) for group in groups])

        self._looks["groups"] = look

    def watch_user(self, prefix=""):
        async def look():
            users = await self.realm.call("GET", "users", username=prefix + self.name)
            if not users:
                return None
            [user] = users
            groups = await self.realm.call("GET", f"users/{user['id']}/groups")
            roles = await self.realm.call("GET", f"users/{user['id']}/role-mappings")
            return {
                **{key: user.get(key) for key in ("email", "firstName", "enabled")},
                "attributes": sorted(user.get("attributes", {}).items()),
                "groups": sorted(group["name"] for group in groups),
                "admin": "realm-management" in roles.get("clientMappings", {}),
            }

        self._looks["user"] = look

    def watch_system(self):
        async def realm():
            found = await self.realm.call("GET")
            return found.get("displayName"), found["smtpServer"].get("fromDisplayName")

        async def everyone():
            group = await self.realm.call("GET", "group-by-path/everyone")
            return group["attributes"].get("org.name")

        self._looks |= {"realm": realm, "everyone": everyone}


@dataclass(frozen=True)
class Change:
    """`arrange` sets a scene, and returns the call that makes the change."""

    name: str
    arrange: Callable[[Scene], Awaitable[Callable[[], Awaitable[object]]]]
    # There is only one such object, so its cases take turns.
    is_site_wide: bool = False


async def _definition(kind, prefix, fields, action, scene):
    name, first, second = scene.name, scene.neighbours.group, scene.neighbours.other_group
    scene.watch_object("definition", primehub_resource(kind), "hub", name, "spec")
    scene.watch_role(f"{prefix}:{name}")
    reading, most = connect(first), connect(second)
    if kind == "Dataset":
        scene.watch_role(f"ds:rw:{name}")
        scene.watch_object("claim", CLAIMS, "hub", f"dataset-{name}")
        most = {"connect": [{"id": second.id, "writable": True}]}
    create = partial(scene.admin.create, kind, name=name, description="old", **fields)
    if action == "create":
        return partial(create, groups=most)
    if action == "update":
        await create(groups=reading)
        groups = most | disconnect(first)
        return partial(scene.admin.update, kind, name, description="new", groups=groups)
    await create(groups=most)
    return partial(scene.admin.delete, kind, name)


async def _secret(action, scene):
    secret_id = f"image-{scene.name}"
    scene.watch_secret(secret_id)
    login = {"registryHost": "example.com", "username": "robot", "password": "old"}
    create = partial(scene.admin.create, "Secret", name=scene.name, type="kubernetes", **login)
    if action == "create":
        return create
    await create()
    await scene.copy_secret(secret_id)
    if action == "update":
        return partial(scene.admin.update, "Secret", secret_id, password="new")
    return partial(scene.admin.delete, "Secret", secret_id)


async def _group_secret(action, scene):
    group = await scene.group(namespace=scene.neighbours.group.name)
    secret_id = group_secret_id(group.id, scene.name)
    scene.watch_secret(secret_id)
    if action != "create":
        await scene.set_group_secret(group, "old")
        await scene.copy_secret(secret_id)
    if action != "delete":
        return partial(scene.set_group_secret, group, "new")
    query = """mutation($group: String!, $name: String!) {
      deleteGroupSecret(group: $group, name: $name) { name } }"""
    return partial(scene.admin.field, query, group=group.id, name=scene.name)


async def _group(action, scene):
    name, user, other = scene.name, scene.neighbours.user, scene.neighbours.other_user
    scene.watch_groups(members=True)
    scene.watch_object("claim", CLAIMS, "hub", f"project-{name}")
    volume = {"enabledSharedVolume": True, "sharedVolumeCapacity": 1}
    people = {"users": connect(user), "admins": user.name}
    if action == "delete":
        group = await scene.group(namespace=scene.neighbours.group.name, **volume, **people)
        await scene.bot(group)
        await scene.set_group_secret(group, "old")
        scene.watch_user("bot-")
        scene.watch_secret(group_secret_id(group.id, name))
        await scene.copy_secret(group_secret_id(group.id, name))
        return partial(scene.admin.delete, "Group", group.id)
    scene.watch_object("namespace", NAMESPACES, None, name)
    fields = {"namespace": name, "quotaCpu": 1.5, **volume}
    if action == "create":
        return partial(scene.admin.create, "Group", name=name, **fields, **people)
    group = await scene.group(**people)
    fields["trackingEnvs"] = [{"name": "KEY", "value": "new"}]
    users = connect(other) | disconnect(user)
    return partial(scene.admin.update, "Group", group.id, users=users, **fields)


async def _applied_group(scene):
    user, other = scene.neighbours.user, scene.neighbours.other_user
    scene.watch_groups(members=True)
    await scene.group(users=connect(user))
    header = {"apiVersion": "moorage.dev/v1alpha1", "kind": "Group"}
    spec = {"quotaCpu": 2, "members": [other.name]}
    text = json.dumps({**header, "metadata": {"name": scene.name}, "spec": spec})
    return partial(scene.admin.apply, text)


async def _user(action, scene):
    scene.watch_user()
    fields = {"email": f"{scene.name}@Example.com", "firstName": "New", "isAdmin": True}
    if action == "create":
        groups = connect(scene.neighbours.other_group)
        return partial(scene.admin.create, "User", username=scene.name, groups=groups, **fields)
    scene.watch_groups()
    user = await scene.user(firstName="Old")
    led = await scene.group("-led", users=connect(user), admins=user.name)
    if action == "delete":
        return partial(scene.admin.delete, "User", user.id)
    groups = connect(await scene.group("-next")) | disconnect(led)
    return partial(scene.admin.update, "User", user.id, groups=groups, **fields)


async def _profile(fields, scene):
    """Without isAdmin, another of the writes is the one that decides."""
    scene.watch_user()
    user = await scene.user(firstName="Old")
    groups, email = connect(await scene.group()), f"{scene.name}@Example.com"
    return partial(scene.admin.update, "User", user.id, groups=groups, email=email, **fields)


async def _service_account(action, scene):
    scene.watch_user("bot-")
    group = await scene.group()
    if action == "create":
        return partial(scene.create_bot, group)
    query = "mutation($id: ID!) { deleteServiceAccount(id: $id) { id } }"
    return partial(scene.admin.field, query, id=await scene.bot(group))


async def _system(scene):
    scene.watch_system()
    scene.words["System/settings"] = "SYSTEM"
    smtp = {"host": "127.0.0.1", "from": "site@example.com", "fromDisplayName": scene.name}
    query = "mutation($data: SystemUpdateInput!) { updateSystem(data: $data) { org { name } } }"
    return partial(scene.admin.field, query, data={"org": {"name": scene.name}, "smtp": smtp})


_KINDS = {
    "secret": _secret,
    "instance type": partial(_definition, "InstanceType", "it", {"cpuLimit": 1, "memoryLimit": 1}),
    "image": partial(_definition, "Image", "img", {"url": "example.com/cpu:1"}),
    "dataset": partial(_definition, "Dataset", "ds", {"type": "pv"}),
    "group secret": _group_secret,
    "group": _group,
    "user": _user,
}

CHANGES = [
    Change("update the system", _system, is_site_wide=True),
    *(
        Change(f"{action} {kind}", partial(arrange, action))
        for kind, arrange in _KINDS.items()
        for action in ("create", "update", "delete")
    ),
    Change("apply a group", _applied_group),
    Change("update a user's profile", partial(_profile, {"firstName": None})),
    Change("update a user's variables", partial(_profile, {"predefinedEnvs": '{"A": "new"}'})),
    Change("create service account", partial(_service_account, "create")),
    Change("delete service account", partial(_service_account, "delete")),
]
