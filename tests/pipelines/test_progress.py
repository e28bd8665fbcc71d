import contextlib
import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from graphql_api.base.errors import Conflict
from graphql_api.identity.model import Group
from graphql_api.pipelines import progress
from graphql_api.pipelines.generation import GenerationPhase, PondsPhase, StagePhase
from graphql_api.pipelines.model import Pond, Stage, SyncSet
from graphql_api.pipelines.slices import Slice
from graphql_api.pipelines.sync_sets import Vouched
from graphql_api.workloads.model import FINAL_PHASES, Phase, Status
from tests.builders import NOW, cases

ENDS = {
    "succeeds": Status(phase=Phase.SUCCEEDED),
    "exits": Status(phase=Phase.FAILED, reason="Error", exit_code=3),
    "overruns": Status(phase=Phase.FAILED, reason="DeadlineExceeded"),
    "loses-nodes": Status(phase=Phase.FAILED, reason="NodeLost"),
    "is-cancelled": Status(phase=Phase.CANCELLED),
    "is-stopping": Status(phase=Phase.STOPPING),
    "vanishes": None,
}
DIAMOND = {"a": "", "b": "a", "c": "a", "d": "bc"}


def saved(graph, retries=0, owner="ada"):
    stages = [Stage(name=n, roles=(), after=tuple(graph[n]), retries=retries) for n in graph]
    return Vouched("etl", "uid", SyncSet(group="g", stages=tuple(stages)), owner, "g", NOW)


class Run:
    """Does for a generation what the runner does, with workloads that end as they are told."""

    def __init__(self, vouched):
        self.vouched, self.statuses, self.submitted = vouched, {}, []
        self.now = progress.begun(vouched, Group("g", "video"), "video", Slice(NOW, NOW), NOW)

    def stage(self, name):
        return next(each for each in self.now.stages if each.name == name)

    def look(self):
        self.now = progress.after_news(self.now, self.statuses, NOW)

    def submit(self, stage):
        self.submitted.append(stage.name)
        self.statuses[id_ := f"w{len(self.submitted)}"] = Status()
        self.now = progress.after_submission(self.now, stage, id_)

    def do(self, *words):
        match words:
            case ["cancel"]:
                self.now = progress.after_cancel(self.now, NOW)
            case ["resume"]:
                self.now = progress.after_resume(self.now, self.vouched, NOW)
            case [name, end]:
                self.statuses[self.stage(name).workload_ids[-1]] = ENDS[end]

    def play(self, story):
        for event in ["", *filter(None, story.split(", "))]:
            self.do(*event.split())
            self.look()
            for stage in progress.due(self.now):
                self.submit(stage)
        return self


@cases(
    "story, submitted, phase, reason",
    {
        "only the first has a workload": ("", "a", "RUNNING", None),
        "the next waits until the quota is back": ("a is-stopping", "a", "RUNNING", None),
        "a stage waits for all before it": ("a succeeds, b succeeds", "abc", "RUNNING", None),
        "all in turn": (
            "a succeeds, c succeeds, b succeeds, d succeeds",
            *("abcd", "SUCCEEDED", None),
        ),
        "its own failure is retried": ("a exits, a succeeds", "aabc", "RUNNING", None),
        "until the retries are spent": ("a overruns, a exits", "aa", "FAILED", "Error"),
        "the cluster's has had its retries": ("a loses-nodes", "a", "FAILED", "NodeLost"),
        "a lost record is not run again": ("a vanishes", "a", "FAILED", "WorkloadLost"),
        "another branch goes on": ("a succeeds, b loses-nodes", "abc", "RUNNING", "NodeLost"),
        "a failure explains more than a cancellation": (
            "a succeeds, b is-cancelled, c loses-nodes",
            *("abc", "FAILED", "NodeLost"),
        ),
        "resuming repeats only what failed": (
            "a succeeds, b loses-nodes, c succeeds, resume, b succeeds",
            *("abcbd", "RUNNING", None),
        ),
        "and brings new retries": ("a exits, a exits, resume, a exits", "aaaa", "RUNNING", None),
        "cancelling waits for the pods": ("cancel", "a", "STOPPING", None),
        "nothing follows a cancellation": ("cancel, a succeeds", "a", "CANCELLED", None),
        "not even a retry": ("cancel, a exits", "a", "CANCELLED", None),
        "a stage's workload is cancelled": ("a is-cancelled", "a", "CANCELLED", "Cancelled"),
        "a failed one is given up": ("a loses-nodes, cancel", "a", "CANCELLED", "NodeLost"),
        "a cancellation comes too late": (
            "a succeeds, b succeeds, c succeeds, cancel, d succeeds",
            *("abcd", "SUCCEEDED", None),
        ),
    },
)
def test_what_happens_next(story, submitted, phase, reason):
    run = Run(saved(DIAMOND, retries=1)).play(story)
    troubled = run.now.troubled_stage
    assert ("".join(run.submitted), run.now.phase) == (submitted, phase)
    assert (troubled and troubled.reason) == reason


def test_a_delay_leaves_a_stage_due_and_a_refusal_does_not():
    run = Run(saved(DIAMOND, retries=1))
    delayed = progress.after_delay(run.now, run.stage("a"), "Unavailable", "Keycloak is away.")
    [stage] = progress.due(delayed)
    assert (delayed.phase, stage.reason) == ("RUNNING", "Unavailable")
    assert progress.after_submission(delayed, stage, "w1").troubled_stage is None
    assert progress.after_cancel(delayed, NOW).troubled_stage is None
    assert progress.after_refusal(delayed, stage, "Forbidden", "No grant.", NOW).phase == "FAILED"


def test_resuming_goes_by_the_sync_set_as_it_is_now():
    run = Run(saved(DIAMOND)).play("a succeeds, b exits, c succeeds")
    run.vouched = saved({"a": "", "e": "a", "b": "e"}, owner="bob")
    run.play("resume, e succeeds, b succeeds")
    assert "".join(run.submitted) == "abceb"
    assert (run.now.phase, run.now.owner_id) == ("SUCCEEDED", "bob")
    assert len(run.stage("b").workload_ids) == 2


def test_a_stage_that_is_put_ahead_of_a_succeeded_one_comes_before_all_that_follow_that():
    run = Run(saved({"a": "", "b": "a"})).play("a succeeds, b exits")
    run.vouched = saved({"e": "", "a": "e", "b": "a"})
    assert "".join(run.play("resume").submitted) == "abe"
    assert "".join(run.play("e succeeds").submitted) == "abeb"


@cases(
    "story, ponds, problem",
    {
        "it has succeeded": ("a succeeds, b succeeds", "KEPT", "a slice runs once"),
        "it is stopping": ("cancel", "KEPT", "once its pods have stopped"),
        "what it wrote is gone": ("a succeeds, b exits", "NONE", 'removed the pond "raw"'),
        "its ponds are going": ("a exits", "REMOVING", "being removed"),
        "what it wrote is there": ("a succeeds, b exits", "KEPT", None),
        "nothing was written": ("a exits", "NONE", None),
    },
)
def test_what_cannot_be_resumed(story, ponds, problem):
    vouched = saved({"a": "", "b": "a"})
    stages = tuple(replace(each, writes=("raw",)) for each in vouched.value.stages)
    snapshot = replace(vouched.value, stages=stages, ponds=(Pond(name="raw", size=1),))
    generation = replace(Run(vouched).play(story).now, ponds=PondsPhase(ponds))
    with pytest.raises(Conflict, match=problem) if problem else contextlib.nullcontext():
        progress.check_resumable(generation, snapshot)


def test_in_any_order_of_events_no_stage_is_skipped_or_succeeds_twice():
    outcomes = Counter()
    for seed in range(50):
        dice, names = random.Random(seed), "abcde"
        graph = {n: dice.sample(names[:i], dice.randint(0, i)) for i, n in enumerate(names)}
        run, succeeded, tries = Run(saved(graph, retries=1)), Counter(), Counter()
        while run.now.phase is not GenerationPhase.SUCCEEDED:
            ids = {s.name: s.workload_ids for s in run.now.stages}
            live = [n for n in names if any(_is_live(run.statuses[id_]) for id_ in ids[n])]
            roll, due = dice.random(), progress.due(run.now)
            assert run.now.is_final == (run.now.finished_at is not None)
            if run.now.is_final:
                assert live == due == []
                outcomes[run.now.phase] += 1
                run.do("resume")
                tries.clear()
            elif roll < 0.02:
                run.do("cancel")
            elif roll < 0.4 and due:
                stage = dice.choice(due)
                tries[stage.name] += 1
                assert all(succeeded[name] for name in graph[stage.name])
                assert not any([succeeded[stage.name], stage.name in live, run.now.is_cancelled])
                assert tries[stage.name] <= 2
                run.submit(stage)
            elif roll < 0.8 and live:
                name = dice.choice(live)
                end = dice.choice(["succeeds"] * 5 + ["exits", "exits", "is-cancelled"])
                succeeded[name] += end == "succeeds"
                run.do(name, end)
            else:
                run.look()
        assert succeeded == dict.fromkeys(names, 1)
        assert {each.phase for each in run.now.stages} == {StagePhase.SUCCEEDED}
    assert outcomes.keys() == {"FAILED", "CANCELLED"}


def _is_live(status):
    return status.phase not in FINAL_PHASES


@cases(
    "ends, kept, outlived",
    {
        "the oldest go": ("SSSS", 2, [0, 1]),
        "failures do not cost good data": ("SFFCF", 2, [1, 2]),
        "the latest failure can always be resumed": ("FFS", 0, [0, 2]),
    },
)
def test_whose_ponds_go(ends, kept, outlived):
    phases = {each[0]: each for each in GenerationPhase if each != "STOPPING"}
    blank = Run(saved({}))
    ended = [
        replace(blank.now, id=n, phase=phases[letter], finished_at=NOW + timedelta(n))
        for n, letter in enumerate(ends)
    ]
    assert sorted(each.id for each in progress.outlived(ended, kept)) == outlived
