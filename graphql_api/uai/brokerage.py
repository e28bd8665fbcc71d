"""All that a broker may ask of the server. It is trusted to have seen the proof of a user's key."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import BadInput, Conflict, Forbidden
from graphql_api.base.names import NameRule, check_text, shortened
from graphql_api.catalog.uai_classes import UaiClass
from graphql_api.changes.catch_up import CatchUp
from graphql_api.changes.journal import audit
from graphql_api.changes.model import Actor, Change
from graphql_api.definitions.store import Store
from graphql_api.identity.caller import Caller
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import User
from graphql_api.identity.ssh.authority import Authority
from graphql_api.identity.ssh.logins import Login, Logins
from graphql_api.identity.ssh.public_keys import ED25519, PublicKey, parse_public_key
from graphql_api.identity.ssh.user_keys import SshKey, SshKeys, note_use
from graphql_api.uai.login_rules import lost_right, readings
from graphql_api.uai.model import Uai
from graphql_api.uai.service import Uais
from graphql_api.workloads import store

MOST_AT_ONCE = 1000

_LOGIN_ID = NameRule("[a-z0-9]{16,}", 63, "lower-case letters and digits, and at least 16")


@dataclass(frozen=True)
class LoginRequest:
    id: str
    # The SSH user name.
    login: str
    public_key: str
    uai_class: str
    client: str | None


@dataclass(frozen=True)
class LoginState:
    """It has ended, waits, or has an address."""

    id: str
    uai: Uai | None = None
    ended: str | None = None
    waiting: str | None = None
    address: str | None = None


@dataclass(frozen=True)
class _Applicant:
    user: User
    group: str | None
    key: SshKey


@dataclass(frozen=True, kw_only=True)
class Brokerage:
    database: Database
    directory: Directory
    catch_up: CatchUp
    classes: Store[UaiClass]
    uais: Uais
    keys: SshKeys
    logins: Logins
    authority: Authority

    async def knows_key(self, broker: Caller, login: str, public_key: str) -> bool:
        """Also a disabled user's, who is told why not only after proving it."""
        await self._own_class(broker)
        try:
            key = parse_public_key("publicKey", public_key)
        except BadInput:
            return False
        return await self._applicant(login, key) is not None

    async def open(self, broker: Caller, request: LoginRequest) -> LoginState:
        _LOGIN_ID.check("id", request.id)
        check_text("client", request.client or "", 200)
        await self._check_class(broker, request.uai_class)
        key = parse_public_key("publicKey", request.public_key)
        if (applicant := await self._applicant(request.login, key)) is None:
            raise Forbidden(f"That user has not registered the key {key.fingerprint}.")
        if applicant.group == "":
            raise BadInput("login", 'has no group after its "+"; name one, or leave the "+" out')
        if not await self._held(broker, [request.id]):
            with contextlib.suppress(sa.exc.IntegrityError):  # A repeat has overtaken it.
                await self._begin(broker, request, applicant)
        login = (await self._held(broker, [request.id])).get(request.id)
        if login is None or login.key_id != applicant.key.id:
            raise Conflict("id: it is that of another login; make a new one for each connection")
        [state] = await self._states([login])
        return state

    async def renew(self, broker: Caller, ids: Sequence[str]) -> list[LoginState]:
        await self._own_class(broker)
        held = await self._held(broker, ids)
        states = {state.id: state for state in await self._states(list(held.values()))}
        # One that must end holds no UAI open, whatever its broker does about it.
        await self.logins.renew(_token_id(broker), [i for i in states if not states[i].ended])
        unknown = "The server has no record of this login."
        return [states.get(id_) or LoginState(id_, ended=unknown) for id_ in ids]

    async def sign(self, broker: Caller, login_id: str, public_key: str) -> str:
        key = parse_public_key("publicKey", public_key)
        if key.algorithm != ED25519:
            raise BadInput("publicKey", f"must be a fresh {ED25519} key")
        await self.directory.freshness.require()
        [state] = await self.renew(broker, [login_id])
        if state.ended or state.uai is None:
            raise Forbidden(state.ended)
        identity = f"{state.uai.owner.name} {login_id}"
        return await self.authority.sign(key, principal=state.uai.id, identity=identity)

    async def close(self, broker: Caller, ids: Sequence[str]) -> int:
        return await self.logins.close(_token_id(broker), _well_formed(ids))

    async def _own_class(self, broker: Caller) -> str | None:
        """The one class that a broker may serve, if it is a UAI itself."""
        if (uai_id := broker.credential.workload_id) is None:
            return None
        if (uai := await self.uais.by_id(uai_id)) is None or uai.end:
            raise Forbidden("This broker has been deleted.")
        return uai.snapshot.creation_class

    async def _check_class(self, broker: Caller, name: str) -> None:
        shown = shortened(name, 200)
        if await self._own_class(broker) not in (None, name):
            raise Forbidden(f'uaiClass: "{shown}" is not the creation class of this broker.')
        given = definition.value if (definition := self.classes.get(name)) else None
        if given and (given.is_broker or given.public_ip):
            raise Forbidden(
                f'The UAI class "{shown}" is {"a broker" if given.is_broker else "public"}, and '
                "brokers serve only private classes for users. An administrator can change that."
            )

    async def _applicant(self, login: str, offered: PublicKey) -> _Applicant | None:
        for user, group in readings(login, self.directory):
            if key := await self.keys.find(user.id, offered):
                return _Applicant(user, group, key)
        return None

    async def _held(self, broker: Caller, ids: Sequence[str]) -> dict[str, Login]:
        return await self.logins.held_by(_token_id(broker), _well_formed(ids))

    async def _begin(self, broker: Caller, request: LoginRequest, applicant: _Applicant) -> None:
        user, key, token_id = applicant.user, applicant.key, _token_id(broker)
        for is_last_try in (False, True):
            uai = await self.uais.find_or_create(user, request.uai_class, applicant.group)
            login = Login(request.id, uai.id, user.id, key.id, token_id, request.client, utc_now())
            subjects = (f"Workload/{uai.id}", f"SshKey/{key.id}")
            change = Change(
                Actor(user.username, user.id, token_id), "login", subjects, login.client
            )
            async with self.database.transaction() as connection:
                # The soft timeout takes this lock too: it has fired by now, or will see this login.
                locked = await store.read_for_update(connection, [w.id for w in uai.replicas])
                if is_last_try or not all(each.is_ending for each in locked):
                    await self.logins.open(connection, login)
                    await note_use(connection, key.id)
                    await audit(connection, change)
                    return

    async def _states(self, logins: Sequence[Login]) -> list[LoginState]:
        keys = await self.keys.still_registered({login.key_id for login in logins})
        found = await self.uais.by_ids({login.workload_id for login in logins})
        uais = {uai.id: await self.uais.explained(uai) for uai in found}
        is_in_doubt = any(lost_right(uai.workload.spec, self.directory, ()) for uai in found)
        unsettled = await self.catch_up.unsettled() if is_in_doubt else set()
        return [
            self._state(each, uais.get(each.workload_id), unsettled, has_key=each.key_id in keys)
            for each in logins
        ]

    def _state(
        self, login: Login, uai: Uai | None, unsettled: set[str], *, has_key: bool
    ) -> LoginState:
        state = partial(LoginState, login.id, uai)
        if uai is None:
            return state(ended="The UAI no longer exists.")
        if end := uai.end:
            return state(ended=f"The UAI {uai.name} has ended. {end.message}")
        if why := lost_right(uai.workload.spec, self.directory, unsettled):
            return state(ended=why)
        if not has_key:
            return state(ended="The key of this login has been deleted.")
        standing = self.uais.standing(uai)
        if standing.pod_address:
            return state(address=standing.pod_address)
        return state(waiting=standing.message or standing.status.value)


def _token_id(broker: Caller) -> str:
    return str(broker.credential.token_id)


def _well_formed(ids: Sequence[str]) -> list[str]:
    if len(ids) > MOST_AT_ONCE:
        raise BadInput("ids", f"has {len(ids)}; send at most {MOST_AT_ONCE} at a time")
    return list(filter(_LOGIN_ID.allows, ids))
