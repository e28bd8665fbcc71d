"""The realm's settings, and its groups against the cluster."""

from collections.abc import AsyncIterator
from functools import partial

from graphql_api.app.management import Management
from graphql_api.backends.resources import CLAIMS, NAMESPACES
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import BadInput
from graphql_api.catalog.datasets import DatasetType
from graphql_api.catalog.volumes import group_claim, namesakes
from graphql_api.doctor.finding import Finding
from graphql_api.identity import model
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import namespace_manifest
from graphql_api.identity.users import keeps_attributes
from graphql_api.install.realm_setup import switch_on_admin_events
from graphql_api.workloads.rights import leaf_of

_ENFORCE = "pod-security.kubernetes.io/enforce"


async def settings_of_realm(site: Management) -> AsyncIterator[Finding]:
    keycloak = site.stores.keycloak
    if not (await keycloak.get()).get("adminEventsEnabled"):
        yield Finding(
            "The realm's admin events are off, so nothing can be granted or launched.",
            "Switch on 'Save events' under Realm settings, Events, Admin events settings.",
            partial(switch_on_admin_events, keycloak),
        )
    if site.directory.everyone is None:
        yield Finding(
            "The group for global grants does not exist.",
            "Set MOORAGE_EVERYONE_GROUP to the name or id of the realm's default group.",
        )
    if not await keeps_attributes(keycloak, model.PREDEFINED_ENVS):
        yield Finding(
            "Keycloak drops users' attributes, such as volumeCapacity and predefinedEnvs.",
            "Under Realm settings, General, let administrators write unmanaged attributes.",
        )


async def groups(site: Management) -> AsyncIterator[Finding]:
    listed, _version = await site.stores.kube.list(NAMESPACES)
    namespaces = {each["metadata"]["name"]: each for each in listed}
    for group in sorted(site.directory.teams(), key=lambda each: each.name):
        for finding in (*_accounts(site, group), *_place(site, group, namespaces)):
            yield Finding(
                f'The group "{group.name}" {finding.problem}', finding.fix, finding.repair
            )
    datasets = (each.value for each in site.catalog.datasets.all())
    has_git = any(each and each.type is DatasetType.GIT for each in datasets)
    level = _level(namespaces.get(site.catalog.namespace))
    if has_git and level != "privileged":
        yield Finding(
            f"The namespace {site.catalog.namespace} enforces the Pod Security level {level}, "
            "which refuses the host paths that git datasets are synchronised to.",
            _relabel(site.catalog.namespace, "privileged"),
        )


def _accounts(site: Management, group: Group) -> list[Finding]:
    found, tree, directory = [], site.trees.current, site.directory
    if group.problem:
        found.append(Finding(f"has a malformed {group.problem}.", "Correct it with updateGroup."))
    if tree and not leaf_of(tree, group, site.namespaces.of(group)):
        found.append(Finding("has no leaf in the quota tree.", "Set its namespace or its queue."))
    for name in group.admins:
        if directory.find_user(name) is None:
            advice = "Remove the name from its admins, or a new user of that name would inherit it."
            found.append(Finding(f'names "{name}" as an admin, who does not exist.', advice))
    claim = group_claim(group.name)
    if model.SHARED_VOLUME_CAPACITY in group.attributes:
        for other in namesakes(directory, group):
            found.append(Finding(f'shares the claim {claim} with "{other.name}".', "Rename one."))
    has_volume = group.attributes.flag(model.SHARED_VOLUME)
    if has_volume and not site.catalog.claims.get(site.catalog.namespace, claim):
        advice = f"Restore the {CLAIMS.kind}; or, for an empty one, disable and enable the volume."
        found.append(Finding(f"has a shared volume, but the claim {claim} is missing.", advice))
    return found


def _place(site: Management, group: Group, namespaces: dict[str, Document]) -> list[Finding]:
    name = site.namespaces.of(group)
    try:
        site.namespaces.check("namespace", name)
    except BadInput as error:
        return [Finding(f"cannot launch: {error.problem}.", "Set its namespace with updateGroup.")]
    if name not in namespaces:
        create = partial(_create_namespace, site, name)
        return [Finding(f"runs in the namespace {name}, which is missing.", "Create it.", create)]
    holders = filter(None, (group, site.directory.everyone))
    datasets = (each.definition.value for each in site.catalog.datasets_for(holders, ()))
    on_hosts = [d.name for d in datasets if d and (d.host_path or d.type is DatasetType.GIT)]
    level, needed = _level(namespaces[name]), "privileged" if on_hosts else "baseline"
    if level in (needed, "privileged"):
        return []
    cause = f"the host paths of {', '.join(on_hosts)}" if on_hosts else "images that run as root"
    problem = f"runs in {name}, whose Pod Security level {level} refuses {cause}."
    return [Finding(problem, _relabel(name, needed))]


async def _create_namespace(site: Management, name: str) -> None:
    # Several groups may share it.
    if not await site.stores.kube.get(NAMESPACES, None, name):
        await site.stores.kube.create(NAMESPACES, namespace_manifest(name))


def _level(namespace: Document | None) -> str:
    return str(dig(namespace, "metadata", "labels", _ENFORCE) or "privileged")


def _relabel(namespace: str, level: str) -> str:
    return f"kubectl label namespace {namespace} {_ENFORCE}={level} --overwrite"
