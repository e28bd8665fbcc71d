"""Judges admission by brute force, from the workloads alone: no ledger, placer or queue."""

from collections import Counter
from datetime import timedelta
from functools import cache
from itertools import combinations, combinations_with_replacement

from graphql_api.quota.written import MAX_JOBS
from graphql_api.workloads.model import Phase
from tests.builders import GPU


class Oracle:
    """A scene is a map from the id of each workload that takes room to the nodes of its pods."""

    def __init__(self, cluster):
        self.cluster = cluster
        self._use_of = cache(self._use_of)
        self.tree = cluster.site.tariff.tree
        self.nodes = {each.name: each for each in cluster.site.hardware.fleet.nodes}

    def present(self):
        attempts = ((id_, w.open_attempt) for id_, w in self.cluster.workloads.items())
        return {id_: [p.placement.spot.node for p in a.pods] for id_, a in attempts if a}

    def settled(self):
        """Once all that is stopping has gone, and the claimants have started."""
        held = {id_: w.status.held for id_, w in self.cluster.workloads.items() if w.status.held}
        staying = without(self.present(), *self.cluster.ids(Phase.STOPPING))
        return staying | {
            id_: [each.spot.node for each in held[id_]] for id_ in held if self.leaf(id_)
        }

    def leaf(self, id_):
        workload = self.cluster[id_]
        if workload.open_attempt:
            return self.cluster.leaf_of(workload)
        return self.tree.leaves_by_namespace.get(workload.spec.namespace)

    def path(self, id_):
        return list(self.tree.path_from(self.leaf(id_)))

    def is_shielded(self, id_):
        return not (self.cluster[id_].spec.evictable and self.path(id_)[0].rules.is_preemptible)

    def takes(self, id_, nodes):
        amounts = Counter({MAX_JOBS: 1})
        for name in nodes:
            requests = self._requests(id_)
            amounts.update({**requests, self._model(name): requests.get(GPU, 0)})
        return +amounts

    def use(self, scene):
        """By tree node, machine, user or shielded leaf, and resource."""
        found = Counter()
        for id_, nodes in scene.items():
            for key, amount in self._use_of(id_, tuple(nodes)):
                found[key] = found.get(key, 0) + amount
        return found

    def breaches(self, id_, scene):
        """The limits that are passed in a scene, of those that this workload counts against."""
        use, spec, path = self.use(scene), self.cluster[id_].spec, self.path(id_)
        limits = [(each.id, each.max) for each in path]
        limits += ((name, self.nodes[name].allocatable) for name in scene[id_])
        per_user = self.cluster.group_fields.get("user_quota", {})
        limits += (((spec.group.id, spec.owner.id), {GPU: most}) for most in per_user.values())
        if self.is_shielded(id_) and not (spec.interactive and path[0].rules.interactive_borrows):
            guarantee = {r: path[0].guarantee.get(r, 0) for r in self.tree.guaranteed}
            limits.append((("shielded", path[0].id), guarantee))
        use.update({(node.id, GPU): self._unlent(node, path, use) for node in path})
        taken = self.takes(id_, scene[id_])
        return {
            (scope, resource)
            for scope, most in limits
            for resource in taken
            if resource in most and use[scope, resource] > most[resource]
        }

    def places(self, id_):
        (pods,) = self.cluster[id_].spec.pod_sets
        wanted = pods.demand.gpus.classes if pods.demand.gpus else ()
        names = [name for name in self.nodes if not wanted or self._model(name) in wanted]
        names = [n for n in names if not pods.locality or n in pods.locality.required.nodes]
        return combinations_with_replacement(names, pods.count) if self.leaf(id_) else ()

    def fits(self, id_, scene):
        return any(not self.breaches(id_, scene | {id_: each}) for each in self.places(id_))

    def excess(self, node, resource, scene):
        return self.use(scene)[node.id, resource] - node.guarantee.get(resource, 0)

    def within(self, id_, scene):
        """For each guaranteed resource that it takes: whether its leaf stays within its min."""
        taken = self.tree.guaranteed & self.takes(id_, scene[id_]).keys()
        return {r: self.excess(self.path(id_)[0], r, scene) <= 0 for r in taken}

    def borrows(self, victim, claimant, resource, scene):
        """On every level below the node that they have in common."""
        shared = {each.id for each in self.path(claimant)}
        apart = [each for each in self.path(victim) if each.id not in shared]
        return (
            self.leaf(victim) != self.leaf(claimant)
            and not self.is_shielded(victim)
            and resource in self.takes(victim, scene[victim])
            and all(self.excess(each, resource, scene) > 0 for each in apart)
        )

    def is_owed_a_start(self, id_, scene):
        """Whether it is within its guarantee, and lacks only devices that borrowers can give up."""
        for place in self.places(id_):
            within = self.within(id_, scene | {id_: place})
            contested = within.keys() - {"cpu"}
            taken = self.takes(id_, place)
            if not all(within.values()) or [taken[r] for r in contested] != [taken[GPU]]:
                continue
            lacks = {resource for _, resource in self.breaches(id_, scene | {id_: place})}
            if lacks <= {GPU, *contested} and self._can_be_cleared(id_, place, *contested, scene):
                return True
        return False

    def earliest_start(self, id_, scene):
        """If all runs until its deadline, and nobody is evicted."""
        ends = {
            other: (w.attempt.admitted_at if w.open_attempt else self.cluster.now)
            + timedelta(seconds=w.deadline_seconds)
            for other in scene
            if (w := self.cluster[other]).deadline_seconds
        }
        for moment in sorted(ends.values()):
            if self.fits(id_, without(scene, *(o for o in ends if ends[o] <= moment))):
                return moment
        return None

    def _use_of(self, id_, nodes):
        spec, path, taken = self.cluster[id_].spec, self.path(id_), self.takes(id_, nodes)
        scopes = [*(each.id for each in path), (spec.group.id, spec.owner.id)]
        scopes += [("shielded", path[0].id)] * self.is_shielded(id_)
        on_nodes = [((name, r), n) for name in nodes for r, n in self._requests(id_).items()]
        return on_nodes + [((scope, r), n) for scope in scopes for r, n in taken.items()]

    def _requests(self, id_):
        return self.cluster[id_].spec.pod_sets[0].demand.requests

    def _can_be_cleared(self, id_, place, resource, scene):
        fresh = (other for other in scene if not self.cluster[other].status.reclaims)
        borrowers = [other for other in fresh if self.borrows(other, id_, resource, scene)]
        return any(
            not self.breaches(id_, (rest := without(scene, *some)) | {id_: place})
            and all(self.borrows(v, id_, resource, rest | {v: scene[v]}) for v in some)
            for count in range(5)
            for some in combinations(borrowers, count)
        )

    def _unlent(self, node, path, use):
        """The idle GPUs that are kept from work on `path`, by that node and those below it."""
        children = (each for each in self.tree.nodes.values() if each.parent_id == node.id)
        below = sum(self._unlent(each, path, use) for each in children)
        return below if node in path else max(below, node.unlent.get(GPU, 0) - use[node.id, GPU])

    def _model(self, name):
        return self.nodes[name].card(GPU).model_class


def without(scene, *ids):
    return {id_: nodes for id_, nodes in scene.items() if id_ not in ids}
