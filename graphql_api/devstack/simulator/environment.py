"""A container's variables and command line, resolved and expanded as a kubelet does."""

import re
from collections.abc import Mapping

from graphql_api.base.documents import Document, dig
from graphql_api.devstack.simulator.addresses import NODE_ADDRESS, pod_address
from graphql_api.devstack.simulator.references import Found, data_of

_EXPANDABLE = re.compile(r"\$\$|\$\((?P<name>[^)]*)\)")
_MAP_ENTRY = re.compile(r"metadata\.(?P<map>labels|annotations)\['(?P<key>.*)'\]")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace `$(NAME)` with its value and `$$` with `$`. Unknown names stay as written."""
    return _EXPANDABLE.sub(
        lambda match: "$" if match["name"] is None else variables.get(match["name"], match[0]), text
    )


def environment_of(pod: Document, container: Document, found: Found) -> dict[str, str]:
    """Raises `Unresolved` if a variable's source is missing."""
    variables: dict[str, str] = {}
    for source in container.get("envFrom", []):
        prefix = source.get("prefix", "")
        variables |= {prefix + key: value for key, value in data_of(source, found).items()}
    for variable in container.get("env", []):
        name, source = variable["name"], variable.get("valueFrom")
        if not source:
            variables[name] = expand(variable.get("value", ""), variables)
        elif "fieldRef" in source:
            variables[name] = _field(pod, source["fieldRef"]["fieldPath"])
        elif selected := data_of(source, found):
            (variables[name],) = selected.values()
    return variables


def container_variables(pod: Document, container: Document, found: Found) -> dict[str, str]:
    """What its process sees, with what the runtime adds."""
    hostname = pod["spec"].get("hostname", pod["metadata"]["name"])
    return {"HOSTNAME": hostname, **environment_of(pod, container, found)}


def command_line(container: Document, variables: Mapping[str, str]) -> list[str]:
    words = container.get("command", []) + container.get("args", [])
    return [expand(word, variables) for word in words]


def _field(pod: Document, path: str) -> str:
    if path.startswith("status.podIP"):
        return pod_address(pod)
    if path.startswith("status.hostIP"):
        return NODE_ADDRESS
    entry = _MAP_ENTRY.fullmatch(path)
    keys = ["metadata", entry["map"], entry["key"]] if entry else path.split(".")
    return dig(pod, *keys) or ""
