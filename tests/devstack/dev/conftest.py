import sys

import pytest

from tests.support.dev import ROOT, started


@pytest.fixture(scope="package")
def dev(tmp_path_factory):
    """In a folder that has what the README's commands use of a checkout."""
    folder = tmp_path_factory.mktemp("dev") / "with a space"
    folder.mkdir()
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / ".venv").symlink_to(sys.prefix)
    with started(folder / ".moorage", "--ssh") as running:
        running.wait_until_ready()
        yield running
