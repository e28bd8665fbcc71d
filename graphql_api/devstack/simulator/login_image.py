"""The one image that a simulated node really runs, on the toolchain's sshd and with no root."""

import os
import re
from collections.abc import Mapping
from importlib.resources import files

from graphql_api.base.documents import Document
from graphql_api.devstack.simulator.shim import ROOT, Launch
from graphql_api.devstack.toolchain import Toolchain

LOGIN_IMAGE = "moorage-login:local"
LOGIN_PORT = 30123

_ENTRY_POINT = "/usr/local/bin/moorage-login"
_ANY_EDITION = re.compile(r"(.*/)?moorage-login([:@][^/]*)?")


def is_login(container: Document) -> bool:
    is_overridden = container.get("command") or container.get("args")
    return not is_overridden and _ANY_EDITION.fullmatch(container["image"]) is not None


def login_launch(address: str, variables: Mapping[str, str], mounted: Mapping[str, str]) -> Launch:
    tools = Toolchain.in_cache()
    script = (files("graphql_api") / "login_image" / "moorage-login").read_text(encoding="utf-8")
    outside_a_container = {
        "PATH": f"{tools.bin}:{os.defpath}",
        "MOORAGE_LOGIN_ROOT": ROOT,
        "MOORAGE_LOGIN_ADDRESS": address,
        "LD_PRELOAD": str(tools.prefix / "lib" / "libnss_wrapper.so"),
        "NSS_WRAPPER_PASSWD": f"{ROOT}/etc/passwd",
        "NSS_WRAPPER_GROUP": f"{ROOT}/etc/group",
    }
    return Launch(
        command=["bash", ROOT + _ENTRY_POINT],
        variables={"LANG": "C.UTF-8", **variables, **outside_a_container},
        files={
            **mounted,
            "/etc/passwd": "root:*:0:0:root:/:/bin/false\n",
            "/etc/group": "root:*:0:\n",
            _ENTRY_POINT: script,
        },
    )
