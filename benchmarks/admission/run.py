"""Each case at both sizes, step by step in turn. Times are the CPU's, of all threads."""

import asyncio
import contextlib
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

from benchmarks.admission.cases import CASES, GPUS_A_LEAF, Case
from benchmarks.admission.leader import Leader, leading
from graphql_api.workloads.admit import Result, Round
from graphql_api.workloads.model import Workload

TARGET_RATIO = 2

_LEAVES = (100, 1000)
_WAITING_A_LEAF = 10
_WARM_UP_STEPS = 5

Figures = dict[str, dict[str, float]]


class _Trial:
    """One site, kept full, with the same amount of work waiting."""

    def __init__(self, case: Case, leaves: int, leader: Leader) -> None:
        self.seconds: dict[str, float] = dict.fromkeys(("ending", "deciding", "launch"), 0)
        self.counts = Counter[str]()
        self._case = case
        self._leaves = leaves
        self._leader = leader
        self._dice = random.Random(1)

    async def fill(self) -> None:
        leader, wanted = self._leader, self._leaves * _WAITING_A_LEAF
        running = [*range(self._case.funded(self._leaves))] * GPUS_A_LEAF
        await self._submit(running + [n % self._leaves for n in range(wanted - len(running))])
        while (lacking := wanted - len(self._waiting())) > 0:
            await self._submit([n % self._leaves for n in range(lacking)])
        await leader.admit(is_full=True)
        for _ in range(_WARM_UP_STEPS):
            await self.step()
        self.seconds = dict.fromkeys(self.seconds, 0)
        self.counts.clear()

    async def step(self) -> None:
        leader, board = self._leader, self._leader.launching.board
        ending, before = self._dice.choice(list(leader.running.values())), leader.admissions
        with self._timed("ending"), self._timing_decisions():
            await leader.end([ending])
            await leader.admit()
        self.counts.update(dict.fromkeys(("ending", "deciding"), leader.admissions - before))
        await leader.submit([ending.spec])
        await leader.admit()

        # The GPUs are all taken, so a launch that fits needs none.
        spec = self._case.job(self._dice.randrange(self._leaves), self._dice, gpus=0)
        before = leader.admissions
        with self._timed("launch"):
            [launched] = await leader.submit([spec])
            await leader.admit()
        self.counts["launch"] += leader.admissions - before
        await leader.end([board.workloads[launched.id]])
        await leader.admit()

    async def look_at_everything(self) -> None:
        """What does grow with the site, once each."""
        leader, launching = self._leader, self._leader.launching
        last, outlook = self._waiting()[-1], launching.outlook
        with self._timed("full round"):
            await leader.admit(is_full=True)
        async with self._watching_the_loop():
            with self._timed("explanation"):
                await outlook.explained(last)
                await outlook.estimated_start(last.id)
            launching.overview.bookkeeper.changed.fire()  # Or both would share one survey.
            with self._timed("preview"):
                applicant, _refused = await outlook.refusal(last.spec)
                await outlook.preview(applicant)
        with self._timed("tree's use"):
            launching.overview.tree_use()

    def milliseconds(self, what: str) -> float:
        return self.seconds[what] * 1000 / self.counts.get(what, 1)

    def _waiting(self) -> list[Workload]:
        return self._leader.launching.board.waiting()

    async def _submit(self, leaves: Sequence[int]) -> None:
        await self._leader.submit([self._case.job(leaf, self._dice) for leaf in leaves])
        await self._leader.admit()

    @contextlib.asynccontextmanager
    async def _watching_the_loop(self) -> AsyncIterator[None]:
        """Notes the longest time for which no other task could run."""
        gaps: list[float] = []

        async def tick() -> None:
            while True:
                before = time.process_time()
                await asyncio.sleep(0.001)
                gaps.append(time.process_time() - before)

        ticking = asyncio.create_task(tick())
        await asyncio.sleep(0)
        yield
        await asyncio.sleep(0.002)
        ticking.cancel()
        self.seconds["hold-up"] = max(gaps)

    @contextlib.contextmanager
    def _timed(self, what: str) -> Iterator[None]:
        began = time.process_time()
        yield
        self.seconds[what] = self.seconds.get(what, 0) + time.process_time() - began

    def _timing_decisions(self) -> contextlib.AbstractContextManager[object]:
        """SQL costs both sizes the same, and could hide what grows."""
        decide = Round.run

        def timed(round_: Round, must_stop: Callable[[], bool]) -> Result:
            with self._timed("deciding"):
                return decide(round_, must_stop)

        return patch.object(Round, "run", timed)


async def run(names: Sequence[str], steps: int, folder: Path) -> dict[str, Figures]:
    print("Milliseconds with 1,000 waiting in 100 leaves, and with 10,000 in 1,000.", flush=True)
    found = {}
    for name in names:
        found[name] = await _compare(CASES[name], steps, folder)
        print(name)
        for what, each in found[name].items():
            row = "{small_ms:8.1f} {large_ms:8.1f} {ratio:6.2f}x".format(**each)
            print(f"  {what:<12}{row}", flush=True)
    return found


async def _compare(case: Case, steps: int, folder: Path) -> Figures:
    async with contextlib.AsyncExitStack() as cleanup:
        trials = small, large = [
            _Trial(case, leaves, await cleanup.enter_async_context(leading(case, leaves, folder)))
            for leaves in _LEAVES
        ]
        for trial in trials:
            await trial.fill()
        for trial in trials * steps:
            await trial.step()
        for trial in trials:
            await trial.look_at_everything()
    return {
        what: {
            "small_ms": round(small.milliseconds(what), 2),
            "large_ms": round(large.milliseconds(what), 2),
            "ratio": round(large.milliseconds(what) / small.milliseconds(what), 2),
        }
        for what in small.seconds
    }
