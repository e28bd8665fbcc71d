from dataclasses import replace
from pathlib import Path

import pytest

from graphql_api.base.errors import BadInput, Unauthenticated
from graphql_api.client import home, local_clusters, logins
from graphql_api.client.addresses import server_url
from graphql_api.client.local_clusters import LocalCluster
from graphql_api.client.logins import Login
from graphql_api.client.servers import choose_server, current_server

SITE = Login(url="https://site.example", issuer="https://id.example", client_id="cli", since=2)
OLD = LocalCluster("http://127.0.0.1:1", "old", "/a/.moorage", 1, {"group": "vision"})
NEW = LocalCluster("http://127.0.0.1:2", "new", "/b/.moorage", 3)
AS_USER = replace(SITE, url=OLD.url)


@pytest.mark.parametrize(
    ("env", "saved", "running", "here", "url", "credential"),
    [
        ({}, [], [OLD], "/x", OLD.url, "old"),
        ({}, [SITE], [OLD], "/a", SITE.url, SITE),
        ({}, [SITE], [OLD, NEW], "/x", NEW.url, "new"),
        ({}, [], [OLD, NEW], "/a/src", OLD.url, "old"),
        ({}, [AS_USER], [OLD], "/x", OLD.url, AS_USER),
        ({"MOORAGE_URL": "SITE.example:443/"}, [SITE], [NEW], "/b", SITE.url, SITE),
        ({"MOORAGE_URL": OLD.url}, [SITE], [OLD, NEW], "/b", OLD.url, "old"),
        ({"MOORAGE_URL": SITE.url, "MOORAGE_TOKEN": "own\n"}, [SITE], [], "/", SITE.url, "own"),
        ({"MOORAGE_URL": "http://site.example"}, [SITE], [OLD], "/a", "http://site.example", ""),
        ({"MOORAGE_URL": "127.0.0.1:3"}, [SITE], [OLD], "/a", "http://127.0.0.1:3", ""),
    ],
)
def test_a_server_gets_only_its_own_credentials(env, saved, running, here, url, credential):
    server = choose_server(env, saved, running, Path(here))
    assert (server.url, server.login or server.token) == (url, credential)
    assert server.defaults == (OLD.defaults if url == OLD.url else {})
    assert server.has_rivals == (not env and len({each.url for each in saved + running}) > 1)


def test_no_server_is_guessed():
    with pytest.raises(BadInput, match="MOORAGE_TOKEN: is set without MOORAGE_URL"):
        choose_server({"MOORAGE_TOKEN": "whose"}, [SITE], [OLD], Path("/a"))
    with pytest.raises(BadInput, match="MOORAGE_TOKEN: has spaces"):
        choose_server({"MOORAGE_URL": SITE.url, "MOORAGE_TOKEN": "a\nb"}, [], [], Path("/"))
    with pytest.raises(Unauthenticated, match="No server is known"):
        choose_server({}, [], [], Path("/"))
    for text in ("ftp://a", "https://", "https://me:secret@a", "a b", "a:port", "a:99999"):
        with pytest.raises(BadInput, match="must be an address"):
            server_url("URL", text)


def test_a_local_cluster_is_found_only_while_it_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with local_clusters.announced(OLD):
        assert local_clusters.running() == [OLD]
        [notice] = home.folder("running").iterdir()
        assert notice.stat().st_mode & 0o777 == 0o600
        left_by_a_kill = notice.read_text()
    notice.write_text(left_by_a_kill)
    assert local_clusters.running() == []
    with local_clusters.announced(NEW):
        assert not notice.exists()


def test_a_damaged_or_misfiled_sign_in_counts_as_none(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    logins.save(SITE)
    assert logins.saved() == [logins.find(SITE.url)] == [SITE]
    [file] = home.folder("logins").iterdir()
    for content in (file.read_text().replace("site.example", "other.example"), "{", "[]"):
        file.write_text(content)
        assert (logins.saved(), logins.find(SITE.url)) == ([], None)


def test_the_variables_need_no_readable_home(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ("too-long" * 50)))
    monkeypatch.setenv("MOORAGE_URL", SITE.url)
    monkeypatch.setenv("MOORAGE_TOKEN", "given")
    assert current_server().token == "given"
