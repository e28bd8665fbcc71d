import os
import socket
import subprocess
from contextlib import closing

import pytest

from graphql_api.devstack.errors import StackError
from graphql_api.devstack.ports import LOOPBACK, Ports
from graphql_api.devstack.state import StateFolder


def test_a_shell_reads_back_any_value_of_the_env_file(tmp_path):
    value = 'it\'s $HOME, `id` and\n"more"'
    state = StateFolder(tmp_path)
    state.write_env({"VALUE": value})
    script = '. "$0" && printenv VALUE'
    assert subprocess.check_output(["sh", "-c", script, state.env_file], text=True) == f"{value}\n"
    assert state.env_file.stat().st_mode & 0o777 == 0o600


def test_the_env_file_is_removed_at_start_and_at_stop(tmp_path):
    state = StateFolder(tmp_path)
    state.write_env({"LEFT": "by a killed stack"})
    with state.claim():
        assert not state.env_file.exists()
        state.write_env({"READY": "yes"})
    assert not state.env_file.exists()


def test_a_second_claim_names_the_holder_and_leaves_its_env_file(tmp_path):
    first = StateFolder(tmp_path)
    with first.claim():
        first.write_env({"READY": "yes"})
        refusal = pytest.raises(StackError, match=f"in use .*process {os.getpid()}")
        with refusal, StateFolder(tmp_path).claim():
            pass
        assert first.env_file.exists()


def test_a_file_cannot_be_the_state_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StackError, match="Not a directory"), StateFolder(tmp_path / "file").claim():
        pass


def test_secrets_differ_by_name_and_survive_a_restart(tmp_path):
    first, second = (StateFolder(tmp_path).secret(name) for name in ("a", "b"))
    assert first != second
    assert StateFolder(tmp_path).secret("a") == first


def choose_once(record):
    with closing(Ports(record)) as ports:
        return ports.choose("keycloak")


def test_a_port_is_kept_while_it_is_free(tmp_path):
    record = tmp_path / "ports.json"
    port = choose_once(record)
    assert choose_once(record) == port
    with socket.create_server((LOOPBACK, port)):
        assert choose_once(record) != port


def test_two_stacks_get_different_ports_before_either_listens(tmp_path):
    with closing(Ports(tmp_path / "a")) as first, closing(Ports(tmp_path / "b")) as second:
        port = first.choose("moorage")
        assert second.choose("moorage", preferred=port) != port


def test_a_required_port_that_is_taken_is_an_error(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken, closing(Ports(tmp_path / "a")) as ports:
        port = taken.getsockname()[1]
        with pytest.raises(StackError, match=f"Port {port} is taken"):
            ports.require(port)
