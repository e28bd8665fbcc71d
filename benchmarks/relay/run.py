"""One run, from starting the stack to the report."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.harness.figures import medians_of
from benchmarks.harness.programs import cpu_seconds, until_quiet
from benchmarks.relay.site import Site, set_up
from graphql_api.devstack.stack import Stack

TARGET = 0.35
# OpenSSH's default, and the one with which a direct connection is fastest.
CIPHERS = ("chacha20-poly1305@openssh.com", "aes128-gcm@openssh.com")
DIRECTIONS = ("download", "upload")

_WARM_UP_MEBIBYTES = 32


@dataclass(frozen=True)
class Plan:
    mebibytes: int
    repeats: int
    ciphers: Sequence[str]


@dataclass(frozen=True)
class Pair:
    """MiB a second on each side, and the broker's CPU time for each GiB."""

    relayed: float
    direct: float
    ratio: float
    cpu_seconds: float


async def run(plan: Plan, state: Path) -> dict[str, Any]:
    print("Starting Kubernetes, Keycloak, Moorage and a broker.", flush=True)
    pairs: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    async with (
        Stack(state / "stack", database="sqlite", ssh=True) as stack,
        set_up(stack, state) as site,
    ):
        await _compare(site, plan.ciphers[0], DIRECTIONS[0], _WARM_UP_MEBIBYTES)
        for cipher, way in [*product(plan.ciphers, DIRECTIONS)] * plan.repeats:
            pairs[cipher, way].append(pair := await _compare(site, cipher, way, plan.mebibytes))
            print(
                f"{cipher:<31}{way:<9}{pair.relayed:4.0f} MiB/s, direct {pair.direct:4.0f}, "
                f"ratio {pair.ratio:.2f}; {pair.cpu_seconds:.1f} s of the broker's CPU a GiB",
                flush=True,
            )
        memory = site.broker.memory_info().rss >> 20
    medians = {c: {way: medians_of(pairs[c, way]) for way in DIRECTIONS} for c in plan.ciphers}
    worst = min(each["ratio"] for ways in medians.values() for each in ways.values())
    return asdict(plan) | medians | {"worst_ratio": worst, "broker_mebibytes": memory}


async def _compare(site: Site, cipher: str, way: str, mebibytes: int) -> Pair:
    ssh = await site.direct()
    await until_quiet()
    direct = await _rate([*ssh, "-c", cipher], way, mebibytes)
    cpu_before = cpu_seconds(site.broker)
    relayed = await _rate([*site.relayed, "-c", cipher], way, mebibytes)
    cpu = (cpu_seconds(site.broker) - cpu_before) * 1024 / mebibytes
    return Pair(relayed, direct, relayed / direct, cpu)


async def _rate(ssh: list[str], way: str, mebibytes: int) -> float:
    """The clock runs from the first line out of the UAI, so logging in does not count."""
    source, sink = f"dd if=/dev/zero bs=1M count={mebibytes} status=none", "wc -c"
    if way == "download":
        script = f'"$@" "echo; {source}" </dev/null | {{ read -r _; echo; {sink}; }}'
    else:
        script = f'{source} | "$@" "echo; {sink}"'
    process = await asyncio.create_subprocess_exec(
        "sh", "-c", script, "sh", *ssh, stdout=asyncio.subprocess.PIPE
    )
    assert process.stdout
    await process.stdout.readline()
    began = time.perf_counter()
    arrived = await process.stdout.readline()
    seconds = time.perf_counter() - began
    await process.wait()
    if int(arrived or 0) != mebibytes << 20:
        raise SystemExit(f"Of {mebibytes} MiB, {int(arrived or 0)} bytes arrived.")
    return mebibytes / seconds
