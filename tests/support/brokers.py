"""`moorage broker` as a process of its own, in front of UAIs that run a real sshd."""

import asyncio
import json
import os
from dataclasses import dataclass

import psutil

from graphql_api.app.broker_settings import BrokerSettings
from graphql_api.backends.resources import SECRETS
from graphql_api.base.names import new_id
from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.simulator.environment import container_variables
from graphql_api.devstack.simulator.login_image import LOGIN_IMAGE
from graphql_api.devstack.simulator.references import Reference, mounted_files
from tests.support.forked import Forked
from tests.support.openssh import Key, OpenSsh
from tests.support.uais import create_uai, list_uais, new_class, object_of
from tests.support.waiting import until
from tests.support.world import GPU, Person


async def is_listening(port):
    try:
        _, writer = await asyncio.open_connection(LOOPBACK, port)
    except OSError:
        return False
    writer.close()
    return True


class Broker:
    def __init__(self, command, env, host_key, port, folder):
        self.port = port
        self.host_key = host_key
        self.log = folder / f"broker-{port}.log"
        command = (*command, f"--port={port}")
        self.process = Forked(command, {"PATH": os.defpath, **env}, self.log, self.log)

    async def until_ready(self):
        async def is_ready():
            assert self.process.returncode is None, self.log.read_text()
            return await is_listening(self.port)

        await until(is_ready)
        return self

    async def stop(self):
        self.process.terminate()
        assert await asyncio.wait_for(self.process.wait(), 10) == 0
        lines = [json.loads(line) for line in self.log.read_text().splitlines()]
        assert [line for line in lines if line["level"] == "ERROR"] == []

    def addresses(self):
        """Both ends of each of its sockets: ports, and paths."""
        sockets = psutil.Process(self.process.pid).net_connections("all")
        ends = (end for each in sockets for end in (each.laddr, each.raddr) if end)
        return {end if isinstance(end, str) else end.port for end in ends}


@dataclass(frozen=True)
class User:
    person: Person
    key: Key
    key_id: str

    @property
    def name(self):
        return self.person.name

    async def uais(self):
        return await list_uais(self.person.api)

    async def uai(self):
        [only] = await self.uais()
        return only


class Site:
    """A team with a leaf of four GPUs, whose image is the login image."""

    def __init__(self, world, ports, folder):
        self.world = world
        self.folder = folder
        self.host_key = Key.generate(folder, "broker")
        self.brokers = []
        self._ports = ports

    async def set_up(self):
        world = self.world
        data = {"name": "broker", "scopes": ["BROKER"]}
        create = """mutation($data: ApiTokenInput!) {
          createApiToken(data: $data) { token apiToken { id } } }"""
        self.team, self.node, made = await asyncio.gather(
            world.team(), world.node("k80"), world.admin.field(create, data=data)
        )
        self.token, self.token_id = made["token"], made["apiToken"]["id"]
        await asyncio.gather(
            world.admin.update("Image", self.team.image, url=LOGIN_IMAGE, urlForGpu=LOGIN_IMAGE),
            world.leaf(self.team, max={GPU: 4}),
        )

    def free_port(self):
        return self._ports.choose(f"ssh-{new_id()}")

    async def new_class(self, **data):
        """Each of its UAIs takes a GPU."""
        return await new_class(self.world, self.team, instanceType=self.team.size, **data)

    async def gpus_used(self):
        return int((await self.team.api.tree())["root-team"]["used"][GPU])

    async def user(self, person=None):
        person = person or await self.world.person(self.team)
        key = Key.generate(self.folder, new_id())
        return User(person, key, (await person.api.add_ssh_key(key.public))["id"])

    async def broker(self, uai_class, **settings):
        usual = {"api_url": self.world.server.url, "token": self.token, "class": uai_class}
        usual |= {"host_key_file": self.host_key.file, "renew_seconds": 0.5}
        env = {f"MOORAGE_BROKER_{k.upper()}": str(v) for k, v in (usual | settings).items()}
        return await self._start(("moorage", "broker"), env, self.host_key.public)

    async def broker_of_a_class(self, uai_class):
        """It runs with the command, the variables and the files of a broker UAI's pod."""
        world = self.world
        data = {"creationClass": uai_class, "namespace": "uas", "publicIp": True, "groups": None}
        uai = await create_uai(world.admin, uaiClass=await new_class(world, self.team, **data))
        pod, secret = await object_of(world, uai), await object_of(world, uai, SECRETS)
        [container], found = pod["spec"]["containers"], {Reference(SECRETS, uai["id"]): secret}
        usual_place = BrokerSettings.model_fields["broker_host_key_file"].default
        key_file = self.folder / uai["id"]
        key_file.write_text(mounted_files(pod, container, found)[str(usual_place)])
        outside = {"MOORAGE_BROKER_HOST": LOOPBACK, "MOORAGE_BROKER_HOST_KEY_FILE": str(key_file)}
        env = container_variables(pod, container, found) | outside
        return await self._start(container["command"], env, uai["hostKey"])

    async def _start(self, command, env, host_key):
        self.brokers.append(broker := Broker(command, env, host_key, self.free_port(), self.folder))
        return await broker.until_ready()

    def client(self, broker, user, *, name=None, key=None):
        place = {"host": LOOPBACK, "port": broker.port, "host_key": broker.host_key}
        return OpenSsh(self.folder, user=name or user.name, key=key or user.key, **place)


async def site_with_brokers(world, stack, tmp_path):
    """For a module to make a fixture of."""
    site = Site(world, stack.site.ports, tmp_path)
    await site.set_up()
    yield site
    print(*(broker.log.read_text()[-3000:] for broker in site.brokers))
    await asyncio.gather(*(broker.stop() for broker in site.brokers))
