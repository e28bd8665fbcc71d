"""UAIs in the schema."""

from datetime import datetime
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, computed, optional, root
from graphql_api.api.workloads import Workload
from graphql_api.base.errors import NotFound
from graphql_api.identity.ssh.logins import Presence
from graphql_api.uai import model
from graphql_api.uai.request import UaiRequest
from graphql_api.uai.standing import UaiStatus

strawberry.enum(
    UaiStatus,
    description="PENDING has no pod on a node, WAITING's container does not run, and NOT_READY's "
    "does not answer. With replicas, it is that of the best.",
)


@strawberry.type(description="A port that a UAI opens besides SSH.")
class UaiPort:
    port: int = about("In the pod.")
    exposed_as: int = about("At the UAI's host.")


@strawberry.type(description="An SSH login pod, or a broker.")
class Uai:
    source: strawberry.Private[model.Uai]
    id: strawberry.ID = about("That of its first workload.")
    name: str = about("No other unfinished UAI has it.")
    uai_class: strawberry.ID | None = about("The class that it was made from, if any.")
    owner: str | None = about("Its user's name. A broker's is any text, or null.")
    group: str | None = about("The name of the group that pays. Null for a broker.")
    image: str = about("The full reference of its image.")
    namespace: str = about("Where its pods run.")
    is_public: bool = about("Whether it can be reached from outside the cluster.")
    status: UaiStatus = about("Whether it takes logins.")
    reason: str | None = about("Why it is not ready, such as ImagePullBackOff or HardTimeout.")
    message: str | None = about("The reason in more words.")
    ready_replicas: int = about("How many of its pods take logins.")
    host: str | None = about("Its Service's address or host name. Null until that has one.")
    port: int | None = about("Where SSH is at that host.")
    ports: list[UaiPort] = about("Its other ports.")
    username: str | None = about("The Unix account in it. Null for a broker.")
    connect_string: str | None = about("The ssh command. Only brokers reach a private UAI's.")
    pod_address: str | None = about("A ready pod's IP address. Null for all but administrators.")
    host_key: str = about("The public key by which clients know it, for all of its life.")
    soft_deadline: datetime | None = about("From then on, it ends once nobody is logged in.")
    warning_at: datetime | None = about("When open terminals are told of the hard deadline.")
    hard_deadline: datetime | None = about("When it ends. The three are null until it starts.")
    created_at: datetime = about("When it was asked for.")
    warnings: list[str] = about("What it was made without, such as a dataset, and why.")

    @classmethod
    async def of(cls, info: Info, uai: model.Uai) -> Self:
        uais, snapshot = info.context.services.uais, uai.snapshot
        standing = uais.standing(await uais.explained(uai))
        return cls(
            source=uai,
            id=strawberry.ID(uai.id),
            name=uai.name,
            uai_class=strawberry.ID(snapshot.uai_class) if snapshot.uai_class else None,
            owner=snapshot.owner_name,
            group=None if snapshot.is_broker else uai.group.name,
            image=snapshot.image,
            namespace=uai.namespace,
            is_public=snapshot.is_public,
            status=standing.status,
            reason=standing.reason,
            message=standing.message,
            ready_replicas=standing.ready_replicas,
            host=standing.host,
            port=standing.port,
            ports=[UaiPort(port=own, exposed_as=at) for own, at in standing.port_map.items()],
            username=snapshot.login_name,
            connect_string=standing.connect_string,
            pod_address=standing.pod_address if info.context.caller.sees_all else None,
            host_key=snapshot.host_key,
            soft_deadline=uai.soft_at,
            warning_at=uai.warning_at,
            hard_deadline=uai.hard_at,
            created_at=uai.created_at,
            warnings=list(uai.workload.spec.warnings),
        )

    @computed
    async def logins(self, info: Info) -> int:
        """How many connections are open through brokers. Direct ones are not seen."""
        return (await self._presence(info)).open

    @computed
    async def last_logout_at(self, info: Info) -> datetime | None:
        """When one of those last ended, if that was within a day."""
        return (await self._presence(info)).last_logout

    @computed
    def workloads(self, info: Info) -> list[Workload]:
        """One for each replica, with its pod and its log. None for a former member of its group."""
        caller = info.context.caller
        is_readable = caller.sees_all or caller.is_member(self.source.group.id)
        return [Workload.of(each) for each in self.source.replicas if is_readable]

    async def _presence(self, info: Info) -> Presence:
        return (await info.context.services.uais.presence([self.id]))[self.id]


@strawberry.input(description="Every condition that is given must hold.")
class UaiWhereInput:
    owner: str | None = optional("A user's name.")
    uai_class: strawberry.ID | None = optional("A class's id.")


@strawberry.input(description="Only an administrator sets uaiClass, owner, name and passwd.")
class UaiCreateInput:
    uai_class: strawberry.ID | None = about("Unset, the default class.", default=None)
    owner: str | None = about("A user's name. Unset, the caller.", default=None)
    group: str | None = about("Who pays. Unset, the owner's first by name that may.", default=None)
    name: str | None = about("Unset, it is made from the owner's.", default=None)
    passwd: str | None = about("A line of /etc/passwd, in place of the owner's.", default=None)
    public_key: str | None = about(
        "Who may log in. Unset, a public UAI takes the owner's registered keys, and a private one "
        "the brokers' certificates.",
        default=None,
    )
    image: str | None = about("Where there is no class: an image of the catalogue.", default=None)
    ports: list[int] | None = about("Where there is no class: any of 80, 443, 8888.", default=None)


@strawberry.type
class Query:
    @root(Access.READ_OR_LAUNCH)
    async def uais(self, info: Info, where: UaiWhereInput | None = None) -> list[Uai]:
        """The caller's unfinished UAIs, oldest first. An administrator sees everybody's."""
        where = where or UaiWhereInput()
        found = await info.context.services.uais.all(
            info.context.caller, owner=where.owner or None, uai_class=where.uai_class or None
        )
        return [await Uai.of(info, each) for each in found]

    @root(Access.READ_OR_LAUNCH)
    async def uai(self, info: Info, id: strawberry.ID) -> Uai | None:
        """One by its id or, until it has ended, its name. Null if the caller may see none."""
        found = await info.context.services.uais.get(info.context.caller, id)
        return await Uai.of(info, found) if found else None


@strawberry.type
class Mutation:
    @root(Access.LAUNCH)
    async def create_uai(self, info: Info, data: UaiCreateInput) -> Uai:
        """Queues a UAI, under the same grants and quota as other work."""
        request = UaiRequest(**{**vars(data), "ports": tuple(data.ports or ())})
        return await Uai.of(
            info, await info.context.services.uais.create(info.context.caller, request)
        )

    @root(Access.LAUNCH)
    async def delete_uai(self, info: Info, id: strawberry.ID, reason: str | None = None) -> Uai:
        """Ends a UAI, by its id or name. Those logged in through a broker are shown the reason."""
        uais, caller = info.context.services.uais, info.context.caller
        if (found := await uais.get(caller, id)) is None:
            raise NotFound("UAI", id)
        [deleted] = await uais.delete(caller, [found], reason)
        return await Uai.of(info, deleted)
