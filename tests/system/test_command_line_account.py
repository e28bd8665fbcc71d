"""Signing in by Keycloak's device flow, and the commands for tokens, keys and manifests."""

import asyncio
import json
from pathlib import Path

import asyncssh

from graphql_api.base.names import new_id
from tests.support.command_line import Shell, answer_in_browser
from tests.support.proxy import Proxy
from tests.support.world import unique

SITE = Path(__file__).parents[2] / "examples/site.yaml"


async def with_password(world):
    person, password = await world.person(), new_id()
    credential = {"type": "password", "value": password, "temporary": False}
    await world.realm.call("PUT", f"users/{person.id}/reset-password", credential)
    return person, password


async def codes_last(world, seconds):
    policy = {"oauth2DevicePollingInterval": 1, "oauth2DeviceCodeLifespan": seconds}
    await world.realm.call("PUT", body=policy)


async def log_in(shell, person, password, *arguments, accept=True, status=0):
    async with shell.started("login", *arguments) as login:
        link = (await login.says(r"\n  (http\S+)\n"))[1]
        await answer_in_browser(link, person.name, password, accept=accept)
        assert await login.exit_code() == status, login.said()
    return login


async def test_a_sign_in_is_private_renewed_kept_from_other_servers_and_ended(world, tmp_path):
    (person, password), url, shell = await with_password(world), world.server.url, Shell(tmp_path)
    await codes_last(world, 600)

    login = await log_in(shell, person, password, f"{url}/api/graphql")
    assert login.printed() == f"Signed in to {url} as {person.name}.\n"
    [file] = tmp_path.glob(".config/moorage/logins/*.json")
    first = json.loads(file.read_text())
    assert (file.stat().st_mode & 0o777, first["url"]) == (0o600, url)

    for staleness in ({"renew_at": 0}, {"access_token": "no-longer-valid"}):
        file.write_text(json.dumps(first | staleness))
        for answer in await asyncio.gather(shell.json("whoami"), shell.json("whoami")):
            assert (answer["url"], answer["username"]) == (url, person.name)
        renewed = json.loads(file.read_text())
        assert renewed["access_token"] not in (first["access_token"], "no-longer-valid")
        assert file.stat().st_mode & 0o777 == 0o600

    # The proxy leads to the same server, which would take the token if it were sent.
    async with Proxy(url) as other:
        elsewhere = Shell(tmp_path, MOORAGE_URL=other.url)
        assert (await elsewhere.error("ps")).startswith("You are not signed in")
    assert await elsewhere.error("login") == (
        f"Moorage is unavailable: {other.url} did not answer. Try again shortly."
    )

    assert (await shell("logout")).stdout == f"Signed out of {url}.\n"
    assert not file.exists()
    file.write_text(json.dumps(renewed | {"renew_at": 0}))
    assert (await shell.error("ps")).startswith("Your sign-in has ended")


async def test_a_sign_in_expires_is_declined_or_ends_with_the_browsers_session(world, tmp_path):
    (person, password), url, shell = await with_password(world), world.server.url, Shell(tmp_path)
    await codes_last(world, 1)
    try:
        expired = await shell("login", url, status=1)
    finally:
        await codes_last(world, 600)
    assert expired.stderr.endswith("Error: The code has expired. Run `moorage login` again.\n")

    # Among the default roles is offline_access.
    roles = f"users/{person.id}/role-mappings/realm"
    await world.realm.call("DELETE", roles, await world.realm.call("GET", roles))
    declined = await log_in(shell, person, password, url, accept=False, status=1)
    assert declined.said().endswith("Error: The sign-in was declined.\n")
    lasting = await log_in(shell, person, password, url, status=1)
    assert lasting.said().endswith("Use `moorage login --session-only`.\n")
    assert [*tmp_path.glob(".config/moorage/logins/*.json")] == []

    await log_in(shell, person, password, url, "--session-only")
    [file] = tmp_path.glob(".config/moorage/logins/*.json")
    file.write_text(stale := json.dumps(json.loads(file.read_text()) | {"renew_at": 0}))
    assert (await shell.json("whoami"))["username"] == person.name
    await world.realm.call("POST", f"users/{person.id}/logout")
    file.write_text(stale)
    assert (await shell.error("whoami")).startswith("Your sign-in has ended")
    assert (await shell("logout")).stdout == f"Signed out of {url}.\n"


async def test_tokens_and_keys_are_made_listed_and_deleted(world, tmp_path):
    shell = Shell(tmp_path, (await world.person()).api)

    token = (await shell("token", "create", "ci", "--scope", "read", "--expires-in", "2h")).stdout
    script = Shell(tmp_path, **shell.env | {"MOORAGE_TOKEN": token})
    [_, (token_id, name, scopes, *_)] = await script.rows("token", "list")
    assert (name, scopes) == ("ci", "read")
    await shell("token", "delete", token_id)
    assert "token" in await script.error("ps")

    key = asyncssh.generate_private_key("ssh-ed25519", comment="laptop")
    (folder := tmp_path / ".ssh").mkdir()
    (folder / "id_ed25519.pub").write_text(key.export_public_key().decode(), encoding="utf-16")
    assert (await shell("ssh-key", "add")).stdout == f"Added {key.get_fingerprint()} laptop\n"
    problem = await shell.error("ssh-key", "add", "-", text="ssh-ed25519")
    assert problem.startswith("Standard input: has no key after its type")
    [listed] = await shell.json("ssh-key", "list")
    assert (await shell.json("ssh-key", "delete", listed["id"])) == listed


async def test_a_file_is_applied_and_comes_back_in_the_export(world, tmp_path):
    shell, name = Shell(tmp_path, world.admin), unique("class")
    text = (
        f"apiVersion: moorage.dev/v1alpha1\nkind: ResourceClass\nmetadata: {{name: {name}}}\n"
        "spec:\n  displayName: Größe\n  memoryShare: 4Gi\n"
    )
    (good := tmp_path / "good.yaml").write_text(text, encoding="utf-16", newline="\r\n")
    (bad := tmp_path / "bad.yaml").write_text(text.replace("memoryShare", "memoryShar"))

    assert "Nothing was changed" in (await shell("apply", "-f", SITE, "--dry-run")).stderr
    done = await shell("apply", "-f", good, "-f", bad, status=1)
    assert done.stdout.split() == ["KIND", "NAME", "OUTCOME", "ResourceClass", name, "created"]
    assert done.stderr.startswith(f'Error: {bad}: ResourceClass "{name}", spec.memoryShar: line 6')
    assert [name, "0/0"] in await shell.rows("gpus", "--classes")
    exported = (await shell("export")).stdout
    assert exported == await world.admin.field("{ export }")
    assert "Größe" in exported
    manifests = await shell.json("export")
    [own] = (each for each in manifests if each["metadata"]["name"] == name)
    assert own["spec"]["displayName"] == "Größe"
    again = await shell("apply", "-f", "-", "-f", "-", "--json", text=json.dumps([own]))
    assert [each["outcome"] for each in json.loads(again.stdout)["objects"]] == ["UNCHANGED"]
