"""Moorage's command and Helm, run as an administrator runs them."""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

import yaml

from graphql_api.devstack.toolchain import ensure_toolchain

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"


async def run(*command, env=None, text="", status=0):
    """What it printed: if it is meant to fail, that includes its errors."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MOORAGE_", "KEYCLOAK_", "KUBECONFIG", "LOCAL_"))
        or name == "MOORAGE_CACHE_DIR"
    }
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(*command, env=inherited | (env or {}), **pipes)
    output, errors = (each.decode() for each in await process.communicate(text.encode()))
    assert "Traceback" not in errors, errors
    assert status in (None, process.returncode), output + errors
    return output + errors if status else output


async def moorage(*arguments, **options):
    return await run(sys.executable, "-m", "graphql_api", *arguments, **options)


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
