"""Admission with no I/O: the product's books, queues and decisions, around obedient pods."""

import json
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

from graphql_api.base.signals import Signal
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User
from graphql_api.workloads import tables
from graphql_api.workloads.admit import Round
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.forecast import estimates
from graphql_api.workloads.model import Phase, PodPhase, Status, Workload
from graphql_api.workloads.news import News, Patience
from graphql_api.workloads.steps import at_once
from graphql_api.workloads.survey import Survey
from graphql_api.workloads.transitions import (
    after_being_passed,
    after_cancel,
    after_eviction,
    after_news,
    after_outcome,
)
from graphql_api.workloads.waiting_room import WaitingRoom
from tests.builders import GPU, K80, NOW, admit, branch, demand, job, node, site, tree

_TICK, _HOUR = timedelta(microseconds=1), timedelta(hours=1)
_PATIENCE = Patience(
    start=_HOUR, unschedulable=None, lost_node=_HOUR, retries=2, first_backoff=timedelta(seconds=5)
)
_MOST_ROUNDS = 100


def leaf(name, least=None, most=None, *children, **fields):
    """A node of a tree that limits only GPUs."""
    limits = {key: {GPU: n} for key, n in (("min", least), ("max", most)) if n is not None}
    return branch(name, *children, **limits, **fields)


def root(gpus, *children, **fields):
    return leaf("r", gpus, gpus, *children, **fields)


def machines(*sizes):
    return [node(f"n{number}", K80, gpus, cpu=64) for number, gpus in enumerate(sizes, 1)]


class Cluster:
    """Every action is followed by rounds until nothing changes. Stopping pods wait for `stop`."""

    def __init__(self, root=None, nodes=None, *, pins_nodes=True, **group_fields):
        self.now = NOW
        self.workloads = {}
        # Every admission and every eviction so far.
        self.started, self.evicted = [], []
        self.group_fields = group_fields
        self.directory = Directory("everyone")
        self.bare_site = site(machines(32) if nodes is None else nodes, pins_nodes=pins_nodes)
        self.written = root and tree(root)
        self.rebuild()

    def __getitem__(self, id_):
        return self.workloads[id_]

    @property
    def site(self):
        current = {"tariff": self.books.tariff(), "roster": self.books.roster}
        if any(getattr(self.bare_site, name) is not part for name, part in current.items()):
            self.bare_site = replace(self.bare_site, **current)
        return self.bare_site

    @property
    def ledger(self):
        return self.books.ledger()

    @property
    def queues(self):
        return self.room.queues()

    def launch(self, group="a", gpus=1, *, deadline=None, **fields):
        return self.sweep(1, group, gpus, deadline=deadline, **fields)[0]

    def sweep(self, count, group="a", gpus=1, *, deadline=None, **fields):
        ids = [self.submit(group, gpus, deadline=deadline, **fields) for _ in range(count)]
        self.settle()
        return ids

    def submit(self, group="a", gpus=1, **fields):
        """With no round after it."""
        serial, spec = len(self.workloads) + 1, self._spec(group, gpus, **fields)
        self.now += _TICK
        self.save(
            Workload(
                id=f"w{serial}", serial=serial, spec=spec, created_at=self.now, status=Status()
            )
        )
        return f"w{serial}"

    def finish(self, *ids, settle=True):
        for id_ in ids:
            assert self[id_].open_attempt, f"{id_} is not running"
            self._tell(id_, PodPhase.SUCCEEDED)
        return settle and self.settle()

    def disrupt(self, id_):
        self._tell(id_, None)
        self.settle()

    def cancel(self, id_):
        self.save(after_cancel(self[id_], self.now))
        self.settle()

    def stop(self, *ids, settle=True):
        """The pods of those workloads go, or those of all that are stopping."""
        for id_ in ids or self.ids(Phase.STOPPING):
            self._tell(id_, None)
        return settle and self.settle()

    def wait(self, seconds):
        """Work that reaches its deadline ends at that moment."""
        until = self.now + timedelta(seconds=seconds)
        while self.now < until:
            running = map(self.site.roster.by_id.get, self.ids(Phase.RUNNING))
            ends = {each.id: each.ends_by(self.now) for each in running if each.deadline_seconds}
            change = self.written and self.written.next_change(self.now)
            self.now = min(until, change or until, *ends.values())
            self.finish(*(id_ for id_, end in ends.items() if end <= self.now), settle=False)
            if change and change <= self.now:
                self.enforce()
            self.settle()

    def edit(self, root):
        self.written = tree(root)
        self.enforce()
        self.settle_afresh()

    def restart(self):
        self.workloads = {id_: _as_stored(each) for id_, each in self.workloads.items()}
        self.rebuild()
        self.settle_afresh()

    def ids(self, *phases):
        return [id_ for id_, each in self.workloads.items() if each.status.phase in phases]

    def phases(self, *ids):
        return [self[id_].status.phase for id_ in ids]

    def running(self, *groups):
        """How many workloads each group has running."""
        names = [self[id_].spec.group.name for id_ in self.ids(Phase.RUNNING)]
        return [names.count(group) for group in groups]

    def decisions(self, *newcomers):
        """For all that waits, worked out afresh as for a reader."""
        waiting = [*self.queues.applicants.values(), *newcomers]
        found = admit(self.ledger, waiting, self.site, self.now)
        return {each.id: decision for each, decision in zip(waiting, found, strict=True)}

    def why(self, id_):
        return [each.kind for each in self.decisions()[id_].obstacles]

    def newcomer(self, group="a", gpus=1, **fields):
        return self.room.applicant(Applicant(spec=self._spec(group, gpus, **fields)))

    def preview(self, *args, **fields):
        survey = Survey(self.ledger, self.site, self.now)
        at_once(survey.take(self.queues.applicants.values()))
        return at_once(survey.preview(self.newcomer(*args, **fields), self.now))[0]

    def estimates(self, leaf=None, *newcomers):
        """In whole seconds from the beginning."""
        front = [*self.queues.front(leaf, 100), *newcomers]
        found = at_once(estimates(self.ledger, front, self.site, self.now))
        return {id_: round((at - NOW).total_seconds()) for id_, at in found.items()}

    def settle(self):
        """As the leader does it: first behind the gates that have opened, and then in full."""
        for _ in range(_MOST_ROUNDS):
            if not (self.round(full=False) or self.round(full=True)):
                return
        raise AssertionError("the rounds do not come to an end")

    def settle_afresh(self):
        """With new queues, the first round is a full one already."""
        return self.round(full=True) and self.settle()

    def round(self, *, full):
        """Whether it changed anything."""
        self.now += _TICK
        queues, before = self.queues, dict(self.workloads)
        queues.wake(everyone=full)
        with self.ledger.trial():
            result = Round(self.ledger, queues, self.site, self.now).run()
        self.commit(result)
        self.books.ledger()  # A leader reads what it has stored before any of that can end.
        return before != self.workloads

    def commit(self, result):
        for outcome in result.outcomes.values():
            self.store(outcome)
        for id_ in result.due:
            self.save(after_being_passed(self[id_]))

    def save(self, workload):
        self.workloads[workload.id] = workload
        for listener in self._listeners:
            listener(workload)

    def rebuild(self):
        """As a new process would, in a cluster that has no pods but its own."""
        self._listeners = []
        self._trees = SimpleNamespace(current=None, changed=Signal())
        self.enforce()
        empty = SimpleNamespace(items={}, listen=lambda _listener: None)
        sources = {
            "board": SimpleNamespace(workloads=self.workloads, listen=self._listeners.append),
            "trees": self._trees,
            "directory": self.directory,
        }
        self.books = Bookkeeper(
            census=SimpleNamespace(claims=empty, footprint=lambda _key: None),
            inventory=SimpleNamespace(fleet=self.bare_site.hardware.fleet, changed=Signal()),
            namespace_quotas=SimpleNamespace(mirror=empty, by_namespace=dict),
            **sources,
        )
        self.sites = SimpleNamespace(current=lambda: self.site)
        self.room = WaitingRoom(bookkeeper=self.books, sites=self.sites, **sources)
        for workload in self.workloads.values():
            self.save(workload)

    def leaf_of(self, workload):
        """Running work stays with the leaf that admitted it, while that exists."""
        queue, current = workload.status.queue, self._trees.current
        if current is None or current.is_leaf(queue):
            return queue
        by_namespace = current.leaves_by_namespace.get(workload.spec.namespace)
        return by_namespace or current.nearest(queue, workload.attempt.ancestors)

    def store(self, outcome):
        self.save(new := after_outcome(self[outcome.applicant.id], outcome, self.now))
        for victim in outcome.evicts:
            self.evicted.append(victim.id)
            self.save(after_eviction(self[victim.id], new))
        if new.open_attempt:
            self.started.append(new.id)
            self._tell(new.id, PodPhase.RUNNING)

    def _tell(self, id_, phase):
        pods = self[id_].attempt.pods if phase else ()
        seen = {p.name: Sighting(uid="u", phase=phase, node=p.placement.spot.node) for p in pods}
        news = News(pods=seen, is_reachable=lambda _node: True, now=self.now)
        self.save(after_news(self[id_], news, _PATIENCE))

    def enforce(self):
        self._trees.current = self.written and self.written.at(self.now)
        self._trees.changed.fire()

    def _spec(self, group, gpus, *, cpu=1, card=None, deadline=None, **fields):
        """Everybody is a member of every group."""
        need = demand(gpus, *[card] * bool(card), cpu=cpu)
        spec, directory = (
            job(need, group=group, deadline_seconds=deadline, **fields),
            self.directory,
        )
        new = Group(spec.group.id, group, **self.group_fields)
        directory.put_groups([new, *directory.groups.values()])
        for user in (*directory.users.values(), User(spec.owner.id, spec.owner.name)):
            directory.put_user(user, directory.groups, is_admin=False)
        return spec


def _as_stored(workload):
    columns = tables.fixed_columns(workload) | tables.changing_columns(workload)
    record = workload.attempt and tables.attempt_columns(workload.attempt)["record"]
    documents = {"spec": columns["spec"], "status": columns["status"], "record": record}
    documents = {name: text and json.loads(text) for name, text in documents.items()}
    numbers = {"serial": workload.serial, "revision": workload.revision}
    return tables.decode(columns | documents | numbers)
