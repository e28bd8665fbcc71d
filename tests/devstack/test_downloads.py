import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from graphql_api.backends.downloads import DownloadFailed, cache_dir, download

CONTENT = bytes(range(256)) * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), FileHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/file"
        self.offsets_asked = []
        self.honours_ranges = True
        self.errors = []
        self.hang_up_once_after = None


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        offset = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-"))
        server.offsets_asked.append(offset)
        if server.errors or offset >= len(CONTENT):
            self.send_error(server.errors.pop(0) if server.errors else 416)
            return
        body = CONTENT[offset:] if server.honours_ranges else CONTENT
        self.send_response(200 if body == CONTENT else 206)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        length, server.hang_up_once_after = server.hang_up_once_after, None
        self.wfile.write(body[:length])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("graphql_api.backends.downloads._RETRY_SECONDS", 0.01)
    with FileServer() as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


@pytest.fixture
def target(tmp_path):
    return tmp_path / "file.bin"


def test_a_file_is_fetched_once_and_shows_progress(server, target, capsys):
    for _ in range(2):
        assert download(server.url, SHA256, target).read_bytes() == CONTENT
    assert server.offsets_asked == [0]
    assert "Downloading file.bin: 0.3 of 0.3 MB" in capsys.readouterr().err


def test_a_damaged_cached_file_is_replaced(server, target):
    target.write_bytes(b"damaged")
    assert download(server.url, SHA256, target).read_bytes() == CONTENT


def test_a_dropped_connection_resumes_where_it_stopped(server, target):
    server.hang_up_once_after = 1000
    assert download(server.url, SHA256, target).read_bytes() == CONTENT
    assert server.offsets_asked == [0, 1000]


@pytest.mark.parametrize(
    ("left_behind", "honours_ranges", "offsets"),
    [
        pytest.param(CONTENT[:500], True, [500], id="a good start"),
        pytest.param(CONTENT[:500], False, [500], id="a server that ignores ranges"),
        pytest.param(b"x" * 500, True, [500, 0], id="a damaged start"),
        pytest.param(CONTENT, True, [len(CONTENT)], id="everything"),
    ],
)
def test_an_interrupted_run_is_completed(server, target, left_behind, honours_ranges, offsets):
    target.with_name("file.bin.part").write_bytes(left_behind)
    server.honours_ranges = honours_ranges
    assert download(server.url, SHA256, target).read_bytes() == CONTENT
    assert server.offsets_asked == offsets


def test_a_wrong_hash_keeps_nothing(server, target):
    with pytest.raises(DownloadFailed, match="SHA-256"):
        download(server.url, "0" * 64, target)
    assert [path.name for path in target.parent.iterdir()] == ["file.bin.lock"]


def test_a_busy_server_is_asked_again(server, target):
    server.errors = [503]
    assert download(server.url, SHA256, target).read_bytes() == CONTENT


def test_a_missing_file_fails_at_once_and_names_the_address(server, target):
    server.errors = [404]
    with pytest.raises(DownloadFailed, match=f"{server.url}: the server answered 404"):
        download(server.url, SHA256, target)


def test_simultaneous_downloads_fetch_once(server, target):
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda _: download(server.url, SHA256, target), range(4)))
    assert {path.read_bytes() for path in paths} == {CONTENT}
    assert server.offsets_asked == [0]


@pytest.mark.parametrize(
    ("uid", "env", "expected"),
    [
        (0, {"MOORAGE_CACHE_DIR": "/data/cache"}, "/data/cache"),
        (0, {"XDG_CACHE_HOME": "/root/.cache"}, "/var/cache/moorage"),
        (1000, {"XDG_CACHE_HOME": "/xdg"}, "/xdg/moorage"),
        (1000, {"HOME": "/home/ada"}, "/home/ada/.cache/moorage"),
    ],
)
def test_where_the_cache_is(monkeypatch, uid, env, expected):
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    monkeypatch.setattr(os, "environ", env)
    assert cache_dir() == Path(expected)
