"""Simulated addresses. All are on loopback, so that following one never leaves this machine."""

import zlib
from ipaddress import IPv4Network

from graphql_api.base.documents import Document

NODE_ADDRESS = "127.0.0.1"

_POD_NETWORK = IPv4Network("127.128.0.0/9")


def pod_address(pod: Document) -> str:
    if pod["spec"].get("hostNetwork"):
        return NODE_ADDRESS
    hosts = _POD_NETWORK.num_addresses - 2
    return str(_POD_NETWORK[1 + zlib.crc32(pod["metadata"]["uid"].encode()) % hosts])
