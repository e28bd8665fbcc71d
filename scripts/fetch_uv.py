"""Put the pinned uv in a folder, and print its path. Needs only Python's standard library."""

import hashlib
import http.client
import io
import os
import platform
import sys
import time
import urllib.request
import zipfile
from pathlib import Path

VERSION = "0.13.15"
# The musl build is static, so it runs on any distribution.
URL = (
    "https://files.pythonhosted.org/packages/7c/d5/"
    "3eb6498bfbad205c966a9f3512d7d49581cb8f4f9e2e5fccb74ad2805266/"
    f"uv-{VERSION}-py3-none-musllinux_1_1_x86_64.whl"
)
SHA256 = "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18"
ATTEMPTS = 3


def fetch_wheel() -> bytes:
    problem = ""
    for attempt in range(ATTEMPTS):
        time.sleep(attempt)
        try:
            wheel = read_with_progress(URL)
        except (OSError, http.client.HTTPException) as error:
            problem = str(error)
            continue
        if hashlib.sha256(wheel).hexdigest() == SHA256:
            return wheel
        problem = f"its SHA-256 is not the expected {SHA256}"
    sys.exit(f"Cannot download {URL}: {problem}")


def read_with_progress(url: str) -> bytes:
    print(f"Downloading uv {VERSION} ", end="", file=sys.stderr, flush=True)
    chunks = []
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            while chunk := response.read(2**20):
                chunks.append(chunk)
                print(".", end="", file=sys.stderr, flush=True)
    finally:
        print(file=sys.stderr)
    return b"".join(chunks)


def install(target: Path) -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        sys.exit("These scripts, like the local cluster, need Linux on x86-64.")
    with zipfile.ZipFile(io.BytesIO(fetch_wheel())) as wheel:
        program = wheel.read(f"uv-{VERSION}.data/scripts/uv")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"uv.{os.getpid()}")
    draft.write_bytes(program)
    draft.chmod(0o755)
    draft.replace(target)


if __name__ == "__main__":
    uv = Path(sys.argv[1]) / f"uv-{VERSION}" / "uv"
    if not uv.exists():
        install(uv)
    print(uv)
