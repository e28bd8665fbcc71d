"""Headless Chromium, as it is found on PATH."""

import contextlib
import shutil

from playwright.async_api import async_playwright

# Without them it calls home, and on a closed network waits for that.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.asynccontextmanager
async def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "No chromium is on PATH. On Debian, install it with: apt-get install chromium"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        await browser.close()


async def sign_in(page, url, username, password):
    """The page leads to Keycloak's form, and that leads back."""
    await page.goto(url)
    await page.locator("#username").fill(username)
    await page.locator("#password").fill(password)
    await page.locator("#kc-login").click()
    await page.get_by_role("button", name="Sign out").wait_for()
