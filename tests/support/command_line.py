"""The `moorage` command, as a user with a home folder of their own runs it."""

import asyncio
import contextlib
import html
import json
import re
import signal
from urllib.parse import urljoin

from graphql_api.base.names import new_id
from graphql_api.client.api import http_client
from tests.support.forked import Forked, run_forked
from tests.support.waiting import until


class Shell:
    def __init__(self, home, api=None, **env):
        """With `api`, its server and token are in the variables."""
        self.home = home
        self.env = {"HOME": str(home), "TZ": "UTC"}
        self.env |= {"MOORAGE_URL": api.url, "MOORAGE_TOKEN": api.token} if api else {}
        self.env |= env

    async def __call__(self, *arguments, status=0, text=""):
        done = await run_forked(("moorage", *map(str, arguments)), self.env, text=text, timeout=60)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    async def json(self, *arguments):
        return json.loads((await self(*arguments, "--json")).stdout)

    async def rows(self, *arguments):
        """The cells of a table, with its titles first."""
        lines = (await self(*arguments)).stdout.splitlines()
        return [re.split(r"(?<=\w|\)) {2,}", line) for line in lines]

    async def error(self, *arguments, status=1, text=""):
        done = await self(*arguments, status=status, text=text)
        [line] = done.stderr.splitlines()
        assert (done.stdout, line[:7]) == ("", "Error: ")
        return line[7:]

    @contextlib.asynccontextmanager
    async def started(self, *arguments, stdout=None):
        stdout, stderr = stdout or self.home / new_id(), self.home / new_id()
        process = Forked(("moorage", *arguments), self.env, stdout, stderr)
        try:
            yield Running(process, stdout, stderr)
            assert "Traceback" not in stderr.read_text(), stderr.read_text()
        finally:
            process.kill()


class Running:
    def __init__(self, process, stdout, stderr):
        self._process = process
        self.printed, self.said = stdout.read_text, stderr.read_text

    async def says(self, pattern):
        said = await until(self.said, re.compile(pattern).search)
        return re.search(pattern, said)

    async def exit_code(self):
        return await asyncio.wait_for(self._process.wait(), 40)

    async def interrupt(self):
        self._process.send_signal(signal.SIGINT)
        assert await self.exit_code() == 130, self.said()


async def answer_in_browser(link, username, password, *, accept=True):
    """Keycloak's two forms: the password, and the consent."""
    consent = {"accept": "Yes"} if accept else {"cancel": "No"}
    cookies = {}
    async with http_client() as browser:

        async def visit(method, url, form=None):
            # They are marked Secure, so httpx would not send them back over HTTP.
            headers = {"Cookie": "; ".join(cookies.values())}
            page = await browser.request(method, url, data=form, headers=headers)
            for cookie in page.headers.get_list("set-cookie"):
                cookies[cookie.partition("=")[0]] = cookie.partition(";")[0]
            return await visit("GET", page.headers["location"]) if page.is_redirect else page

        page = await visit("GET", link)
        for form in ({"username": username, "password": password}, consent):
            action = re.search(r'<form[^>]* action="([^"]+)"', page.text)
            assert action, page.text
            hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
            target = urljoin(str(page.url), html.unescape(action[1]))
            page = await visit("POST", target, dict(hidden) | form)
        assert ("Successful" in page.text) == accept, page.text
