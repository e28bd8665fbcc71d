"""The database against the cluster's pods and the realm's members, and its unfinished changes."""

from collections.abc import AsyncIterator
from functools import partial

from graphql_api.app.management import Management
from graphql_api.backends.mirror import Key
from graphql_api.backends.resources import PODS
from graphql_api.changes.journal import Stage
from graphql_api.doctor.finding import Finding
from graphql_api.pods import labels
from graphql_api.pods.observed import decode_pod
from graphql_api.workloads.spec import NOBODY, WorkloadKind
from graphql_api.workloads.store import WorkloadStore


async def changes(site: Management) -> AsyncIterator[Finding]:
    for sentence in await site.journal.stuck():
        yield Finding(sentence, "Mend the cause that it names. A running server then settles it.")


async def abandoned_changes(site: Management, *, restored: bool) -> AsyncIterator[Finding]:
    """One that a backup caught half-way has since ended. Settling it again could delete data."""
    # In a backup, even a lease that has not run out is nobody's.
    for entry, title in await site.journal.unfinished(only_abandoned=not restored):
        problem = f"{title} is unfinished, and no server is running it."
        if restored:
            entry.error = "The database was restored from a backup, so its outcome is not known."
            close = partial(site.journal.close, entry, Stage.DONE)
            yield Finding(problem, "Close it, and leave the other stores as they are.", close)
        else:
            advice = "A server settles it. After a restore, first run: moorage doctor --restored"
            yield Finding(problem, advice)


async def pods(site: Management) -> AsyncIterator[Finding]:
    stored = WorkloadStore(site.stores.database)
    # SQL is read on both sides of the list, so that work that comes or goes is no finding.
    before = await _expected(stored)
    listed, _version = await site.stores.kube.list(PODS, labelSelector=labels.WORKLOAD)
    origins = {Key.of(pod): origin for pod in listed if (origin := decode_pod(pod).origin)}
    known = await stored.attempt_ends({origin.workload_id for origin in origins.values()})
    for key, origin in origins.items():
        if (origin.workload_id, origin.attempt) not in known:
            yield Finding(
                f"The database does not know the pod {key.namespace}/{key.name}, which holds quota "
                "while it runs. The database may have been restored from a backup.",
                f"Let it end, or: kubectl -n {key.namespace} delete pod {key.name}",
            )
    for key in sorted((before & await _expected(stored)) - origins.keys()):
        yield Finding(
            f"The database has the pod {key.namespace}/{key.name}, which the cluster lacks.",
            "A running server tries its workload again by itself.",
        )


async def people(site: Management) -> AsyncIterator[Finding]:
    directory = site.directory
    for workload in await WorkloadStore(site.stores.database).unfinished():
        spec = workload.spec
        is_impersonal = spec.owner.is_namespace or spec.owner == NOBODY
        is_known = is_impersonal or directory.is_member(spec.owner.id, spec.group.id)
        if workload.open_attempt and not is_known:
            yield Finding(
                f"{workload.id} holds quota for {spec.owner.name} in the group "
                f'"{spec.group.name}", but the realm has no such member.',
                "Let it end, or cancel it with cancelWorkload.",
            )


async def _expected(stored: WorkloadStore) -> set[Key]:
    return {
        Key(workload.spec.namespace, pod.name)
        for workload in await stored.unfinished()
        if (attempt := workload.open_attempt) and not attempt.ending
        if workload.spec.kind is not WorkloadKind.FOREIGN
        for pod in attempt.pods
        if pod.uid and pod.holds_quota
    }
