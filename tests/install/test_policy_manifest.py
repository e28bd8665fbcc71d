"""The policy is written out in CEL. These hold it to the names that the code has."""

import re

from graphql_api.foreign import marks
from graphql_api.foreign.kinds import KINDS, POD
from graphql_api.foreign.release_all import SWITCHES
from graphql_api.install.cluster import access_rules, guard_manifests
from graphql_api.pods.labels import POD_LABELS

MANIFESTS = {(m["kind"], m["metadata"]["name"]): m for m in guard_manifests("https://guard", b"")}
WORK = MANIFESTS["ValidatingAdmissionPolicy", "moorage-work"]["spec"]
CEL = {each["name"]: each["expression"] for each in WORK["matchConditions"] + WORK["variables"]}
JOBS = [kind for kind in KINDS if kind is not POD]


def quoted(name, pattern):
    return set(re.findall(f"'({pattern})'", CEL[name]))


def test_it_covers_every_queued_kind_and_no_other():
    covered = {
        (f"{group}/{version}".lstrip("/"), plural)
        for rule in WORK["matchConstraints"]["resourceRules"]
        for group in rule["apiGroups"]
        for version in rule["apiVersions"]
        for plural in rule["resources"]
    }
    queued = {(kind.resource.api_version, kind.resource.plural) for kind in KINDS}
    assert covered == queued | {("v1", "pods/resize")}

    scale = MANIFESTS["ValidatingAdmissionPolicy", "moorage-scale"]["spec"]
    [rule] = scale["matchConstraints"]["resourceRules"]
    custom = [kind.resource for kind in JOBS if "." in kind.resource.api_version]
    assert set(rule["resources"]) == {f"{each.plural}/scale" for each in custom}
    assert set(rule["apiGroups"]) == {each.api_version.partition("/")[0] for each in custom}


def test_it_knows_every_kind_of_parent():
    assert quoted("parents", r"\w+") == {kind.name for kind in JOBS}
    assert quoted("not-a-child-of-queued-work", r"\S+/v\w+/\w+") == {
        f"{kind.resource.api_version}/{kind.name}" for kind in JOBS
    }


def test_it_knows_every_mark():
    assert quoted("marks", r"[\w.]+/[-\w]+") == {marks.HELD, marks.RELEASED, *POD_LABELS}
    assert quoted("isHeld", r"[\w.]+/[-\w]+") == {marks.GATE}


def test_release_has_the_right_to_delete_all_that_puts_the_guard_in_force():
    in_force = {key for key in MANIFESTS if key[0] != "ValidatingAdmissionPolicy"}
    assert {(resource.kind, name) for resource, name in SWITCHES} == in_force
    assert {(resource.plural, name) for resource, name in SWITCHES} == {
        (*rule["resources"], name)
        for rule in access_rules()["cluster"]
        if rule["apiGroups"] == ["admissionregistration.k8s.io"]
        for name in rule["resourceNames"]
    }
