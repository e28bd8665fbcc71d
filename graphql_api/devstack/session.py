"""`moorage dev`: a stack, the server on top of it, and a demonstration, until told to stop."""

import asyncio
import shlex
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from graphql_api.base.errors import BadInput
from graphql_api.client.local_clusters import LocalCluster, announced
from graphql_api.devstack import demo
from graphql_api.devstack.admin import administrator
from graphql_api.devstack.guard import LocalGuard
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.devstack.logins import LocalLogins
from graphql_api.devstack.processes import answers, python_module
from graphql_api.devstack.stack import Database, Stack

_SERVER = "moorage"


@dataclass(frozen=True)
class DevOptions:
    state: Path
    port: int | None
    database: Database
    empty: bool
    serve: bool
    ssh: bool


async def run_until_signalled(options: DevOptions) -> None:
    session = asyncio.create_task(_run(options))

    def stop() -> None:
        # A second cancellation would cut short the shutdown that the first began.
        if not session.cancelling():
            session.cancel()

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for stop_signal in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(stop_signal, stop)
    await asyncio.wait([session])
    if not session.cancelled():
        session.result()


async def _run(options: DevOptions) -> None:
    _say(f"Starting Kubernetes and Keycloak, with their data in {options.state}")
    async with Stack(
        options.state, database=options.database, port=options.port, ssh=options.ssh
    ) as stack:
        state, supervisor = stack.site.state, stack.site.supervisor
        _say("Starting Moorage")
        guard = LocalGuard(stack.site, Path(stack.env["KUBECONFIG"]))
        await guard.install()
        env = stack.env | guard.env
        server = python_module(_SERVER, "graphql_api", "serve", env=env)
        await supervisor.start(server, answers(f"{stack.env['MOORAGE_URL']}/readyz"))
        logins = LocalLogins(stack.site) if options.ssh else None
        prepared = await supervisor.guard(_prepare(stack, logins, empty=options.empty))
        if not options.serve:
            await supervisor.stop(_SERVER)
        state.write_env({**env, **(logins.env if logins else {}), "MOORAGE_TOKEN": prepared.token})
        with _known_to_commands(stack, prepared):
            _say(_welcome(stack, prepared.hints, logins, serving=options.serve))
            await supervisor.guard(asyncio.Event().wait())


def _known_to_commands(stack: Stack, prepared: demo.Demo) -> ExitStack:
    url, state = stack.env["MOORAGE_URL"], str(stack.site.state.path.resolve())
    held = ExitStack()
    try:
        held.enter_context(
            announced(LocalCluster(url, prepared.token, state, time.time(), prepared.defaults))
        )
    except BadInput as error:
        _say(f"Commands will find this cluster only through its env file. {error}")
    return held


async def _prepare(stack: Stack, logins: LocalLogins | None, *, empty: bool) -> demo.Demo:
    async with administrator(stack.env) as admin:
        prepared = await demo.prepare(admin, stack.env, stack.site.state.path, empty=empty)
        if logins:
            await logins.start(admin)
    return prepared


def _welcome(stack: Stack, hints: list[str], logins: LocalLogins | None, *, serving: bool) -> str:
    source_env = f"source {shlex.quote(str(stack.site.state.env_file))}"
    headline = (
        "Moorage is ready."
        if serving
        else f"The cluster is ready. Start the server with: {source_env} && moorage serve"
    )
    lines = [
        "",
        headline,
        "The nodes are simulated: pods are really scheduled, but no container runs.",
        *(["Only logins are real, and each is a shell on this machine."] if logins else []),
        "",
        f"  Overview    {stack.env['MOORAGE_URL']}/",
        f"  Playground  {stack.env['MOORAGE_URL']}/api/graphql",
        f"  Sign in as  {ADMIN_USER}, password {stack.env['MOORAGE_ADMIN_PASSWORD']}",
        f"  In a shell  {source_env}",
        *([f"  Log in      {logins.command}"] if logins else []),
        f"  Logs        {stack.site.state.logs}",
        "",
        *([*hints, ""] if hints else []),
        "Press Ctrl-C to stop.",
    ]
    return "\n".join(lines)


def _say(text: str) -> None:
    print(text, flush=True)
