"""PrimeHub's SDK, unmodified, behind one way of calling both its library and its command."""

import asyncio
import html
import io
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from unittest import mock

from primehub import PrimeHub, PrimeHubConfig
from primehub.utils import PrimeHubException, ResourceNotFoundException
from primehub.utils.decorators import find_actions
from primehub.utils.permission import has_permission_flag

from graphql_api.client.api import http_client
from tests.support.forked import run_forked


class SdkError(Exception):
    """What the library raises, or what the command prints as it fails."""


class SdkNotFound(SdkError):
    """The SDK has understood that something does not exist."""


def _open(config_file):
    hub = PrimeHub(PrimeHubConfig(config=str(config_file)))
    hub.register_command("info", "CliInformation")
    return hub


def _module(hub, group):
    *admin, name = group.split()
    return (hub.admin_commands if admin else hub.commands)[name]


def _declared():
    hub = _open(os.devnull)
    groups = [*hub.commands.keys(), *(f"admin {name}" for name in hub.admin_commands.keys())]  # noqa: SIM118
    return {
        group if action["name"] == group else f"{group} {action['name']}": (group, action)
        for group in groups
        for action in find_actions(_module(hub, group))
    }


# By what one types after `primehub`: the command's group, and the SDK's own record of it.
COMMANDS = _declared()


class Sdk:
    """One person's installation. An empty result is None, since the command prints none."""

    def __init__(self, home, used):
        self.config_file = home / ".primehub" / "config.json"
        self.config_file.parent.mkdir(parents=True)
        self._home = home
        self._used = used

    async def __call__(self, command, *arguments, config=None, typed="", **options):
        self._used.add(command)
        return await self._run(command, arguments, config, typed, options) or None

    async def generate_token(self, origin, username, password):
        code = await authorization_code(origin, username, password)
        await self("config generate-token", origin, typed=f"{code}\n")
        return json.loads(self.config_file.read_text())

    def _environment(self):
        kept = {k: v for k, v in os.environ.items() if not k.startswith("PRIMEHUB_")}
        return {**kept, "HOME": str(self._home), "TMPDIR": str(self._home), "no_proxy": "*"}

    async def _run(self, command, arguments, config, typed, options):
        raise NotImplementedError


class Library(Sdk):
    _hub = None

    async def _run(self, *call):
        return await asyncio.to_thread(self._call, *call)

    def _call(self, command, arguments, config, typed, options):
        group, action = COMMANDS[command]
        # A private method reads the command's input, and hands it to the public one.
        method = action["func"].removeprefix("_").removesuffix("_cmd")
        arguments = arguments if config is None else (*arguments, dict(config))
        with (
            mock.patch.dict(os.environ, self._environment(), clear=True),
            mock.patch.object(tempfile, "tempdir", str(self._home)),
            mock.patch.object(sys, "stdin", io.StringIO(typed)),
        ):
            hub = self._hub or _open(self.config_file)
            # A new token is only in the file.
            self._hub = None if command == "config generate-token" else hub
            try:
                result = getattr(_module(hub, group), method)(*arguments, **options)
                result = list(result) if isinstance(result, Iterator) else result
            except ResourceNotFoundException as error:
                raise SdkNotFound(str(error)) from None
            except PrimeHubException as error:
                raise SdkError(str(error)) from None
        return b"".join(result).decode() if method == "logs" else result


class CommandLine(Sdk):
    async def _run(self, command, arguments, config, typed, options):
        words = ["primehub", *command.split(), *map(str, arguments)]
        words += [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items()]
        words += ["--yes-i-really-mean-it"] * has_permission_flag(COMMANDS[command][1])
        text = typed if config is None else json.dumps(config)
        done = await run_forked([*words, "--json"], self._environment(), text=text, timeout=60)
        # Where the library returns None for a lookup, the command fails without a word.
        if done.returncode and done.stderr:
            is_missing = done.stderr.startswith("Cannot find resource")
            raise (SdkNotFound if is_missing else SdkError)(done.stderr)
        return json.loads(done.stdout) if done.stdout.startswith(("{", "[")) else done.stdout


async def authorization_code(origin, username, password):
    """What a browser does for `generate-token`, up to the code that the last page shows."""
    async with http_client() as browser:
        page = await browser.get(f"{origin}/oidc/auth-flow/request", follow_redirects=True)
        form = re.search(r'<form[^>]* action="([^"]+)"', page.text)
        assert form, (page.url, page.text)
        # They are marked Secure, so httpx would not send them back over HTTP.
        cookies = "; ".join(each.partition(";")[0] for each in page.headers.get_list("set-cookie"))
        signed_in = await browser.post(
            html.unescape(form[1]),
            data={"username": username, "password": password},
            headers={"Cookie": cookies},
        )
        assert signed_in.status_code == 302, signed_in.text
        shown = await browser.get(signed_in.headers["location"])
        assert shown.status_code == 200, shown.url
        return shown.text.split()[-1]
