"""Makes the README's picture: fills a new `moorage dev` with work, and shoots its overview.

Run it from the top of the checkout, as `python -m scripts.screenshot`.
"""

import asyncio
import tempfile
from pathlib import Path

from graphql_api.client.api import http_client
from tests.support.api import Api
from tests.support.browser import chromium, sign_in
from tests.support.dev import started
from tests.support.realm import Realm

PICTURE = Path("docs/overview.png")
K80 = {"gpuClasses": ["nvidia.tesla.k80"]}
# A team, a name, an instance type, its replicas and its minutes. The last four have to wait.
WORK = [
    ("speech", "asr-pretrain", "a100-or-t4", 4, 190, {}),
    ("speech", "vocoder", "a100-or-t4", 2, 75, {}),
    ("speech", "diarization", "any-gpu", 3, 300, K80),
    ("speech", "tts-demo", "gpu-share", 2, 480, {}),
    ("vision", "segmentation", "p100", 2, 25, {}),
    ("vision", "detector", "p100", 2, 140, {}),
    ("teaching", "lab-4-grading", "any-gpu", 3, 45, K80),
    ("vision", "detector-large", "p100", 2, 120, {}),
    ("vision", "ablation", "p100", 1, 240, {}),
    ("speech", "asr-finetune", "a100-or-t4", 4, 90, {}),
    ("teaching", "thesis-runs", "p100", 4, 60, {}),
]


async def fill(env):
    async with http_client() as http:
        for team, name, size, replicas, minutes, rest in WORK:
            token = await Realm(http, env).sign_in(f"{team}-user", env["MOORAGE_ADMIN_PASSWORD"])
            api = Api(http, env["MOORAGE_URL"], token)
            job = {"group": team, "displayName": name, "instanceType": size, "image": "pytorch"}
            job |= {"replicas": replicas, "activeDeadlineSeconds": minutes * 60, **rest}
            launched = await api.launch(**job)
            if launched["phase"] != "QUEUED":
                await api.until(launched, phase="RUNNING")


async def shoot(env):
    async with chromium() as browser:
        page = await browser.new_page(viewport={"width": 1400, "height": 960})
        await sign_in(page, env["MOORAGE_URL"], "admin", env["MOORAGE_ADMIN_PASSWORD"])
        await page.get_by_role("region", name="Queue").wait_for()
        await page.screenshot(path=PICTURE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, started(Path(folder, "state")) as dev:
        dev.wait_until_ready()
        asyncio.run(fill(dev.env()))
        asyncio.run(shoot(dev.env()))
