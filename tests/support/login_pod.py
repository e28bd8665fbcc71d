"""What a pod of the login image is given, and a client for it."""

from dataclasses import dataclass
from pathlib import Path

import psutil

from graphql_api.devstack.simulator.login_image import LOGIN_PORT
from tests.support.openssh import Key, OpenSsh

HOST_KEY_FILE = Path("/etc/moorage/ssh/ssh_host_ed25519_key")


@dataclass(frozen=True)
class Account:
    folder: Path
    key: Key
    host_key: Key

    @classmethod
    def make(cls, folder):
        return cls(folder, Key.generate(folder, "user"), Key.generate(folder, "host"))

    @property
    def variables(self):
        passwd = "J.doe::1234:100:Jo Doe:/home/jo:/bin/sh"
        return {"UAS_PASSWD": passwd, "UAS_PUBKEY": self.key.public}

    def client(self, address, **others):
        usual = {"user": "J.doe", "key": self.key, "host_key": self.host_key.public}
        return OpenSsh(self.folder, host=address, port=LOGIN_PORT, **usual | others)


async def leave_a_job(client):
    """Start a detached job. Gives the container's processes, that job among them, and its home."""
    script = "setsid nohup sleep 600 >/dev/null 2>&1 & echo $MOORAGE_LOGIN_PID; pwd"
    pid, home = (await client.run("ssh", "uai", script)).stdout.splitlines()
    shim = psutil.Process(int(pid)).parent()
    processes = [shim, *shim.children(recursive=True)]
    assert len(shim.children()) == 2
    return processes, Path(home)


def living(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))
