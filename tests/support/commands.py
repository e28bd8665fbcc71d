"""Moorage's command and Helm, run as an administrator runs them."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from graphql_api.devstack.toolchain import ensure_toolchain
from tests.support.forked import run_forked

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"


async def run(*command, env=None, text="", status=0):
    """What it printed: if it is meant to fail, that includes its errors."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(*command, env=_environment(env), **pipes)
    output, errors = (each.decode() for each in await process.communicate(text.encode()))
    return _printed(
        subprocess.CompletedProcess(command, process.returncode, output, errors), status
    )


async def moorage(*arguments, **options):
    return await run(sys.executable, "-m", "graphql_api", *arguments, **options)


async def forked_moorage(*arguments, env=None, status=0):
    """Quicker, but only `moorage` shows that a command imports all that it needs."""
    done = await run_forked(("moorage", *arguments), _environment(env))
    return _printed(done, status)


def _environment(added):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MOORAGE_", "KEYCLOAK_", "KUBECONFIG", "LOCAL_"))
        or name == "MOORAGE_CACHE_DIR"
    }
    return inherited | (added or {})


def _printed(done, status):
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done.stdout + done.stderr if status else done.stdout


async def helm(*arguments, values=None, **options):
    given = ("--values=-",) if values else ()
    program = (await ensure_toolchain()).bin / "helm"
    return await run(program, *arguments, *given, text=json.dumps(values), **options)


def by_kind(manifests):
    found = {}
    for manifest in filter(None, yaml.safe_load_all(manifests)):
        found.setdefault(manifest["kind"], []).append(manifest)
    return found


async def package(chart, folder):
    await helm("package", chart, f"--destination={folder}")
    [archive] = folder.glob("*.tgz")
    return archive


def copy_of_chart(folder, **manifests):
    """With these texts as its crds.yaml or rules.yaml."""
    chart = shutil.copytree(CHART, folder / "chart", dirs_exist_ok=True)
    for name, text in manifests.items():
        (chart / "manifests" / f"{name}.yaml").write_text(text)
    return chart
