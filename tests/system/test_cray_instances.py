"""Cray's routes for running UAIs."""

import asyncio

from graphql_api.identity.ssh.server_keys import new_key_pair
from tests.support.api import connect
from tests.support.cray import PREFIX, Cray
from tests.support.waiting import until
from tests.support.world import unique

KEY = new_key_pair()


def upload(text):
    return {"publickey": ("id_ed25519.pub", text.encode())}


async def names(cray, path, **query):
    return [each["uai_name"] for each in await cray.call("GET", path, **query)]


async def test_users_create_list_and_delete_their_own(world, http):
    (team, other), node = await asyncio.gather(world.teams(2), world.node())
    admin, alice, bob = (Cray(http, api) for api in (world.admin, team.api, other.api))
    url, username = f"example.com/{unique('login')}", team.member.name
    await world.admin.update("Image", team.image, url=url)
    await admin.config("PATCH", f"images/{other.image}", default="True")

    for query, words in (
        ({"files": upload(KEY.private)}, "publickey: is a private key"),
        ({"files": upload("")}, "publickey: is empty"),
        ({"files": upload("x" * 200_000)}, "publickey: comes in a body of over"),
        ({"files": {"key": ("a", b"b")}}, "publickey: must be the one part"),
        ({}, f"publickey: {username} has registered no key"),
        ({"files": upload(KEY.public), "imagename": "example.com/none"}, "imagename: there is no"),
        ({"files": upload(KEY.public), "ports": "80,81"}, "ports: 81 is not allowed"),
        ({"files": upload(KEY.public), "class_id": "x"}, "class_id: is not known"),
    ):
        status, detail = await alice.refusal("POST", "/uas", **query)
        assert (status, detail.startswith(words)) == (400, True), detail
    for content_type in (
        "",
        "text/plain",
        "multipart/form-data",
        "multipart/form-data; boundary=b",
    ):
        headers = {"Authorization": f"Bearer {team.api.token}", "Content-Type": content_type}
        answer = await http.post(f"{team.api.url}{PREFIX}/uas", content=KEY.public, headers=headers)
        assert answer.json()["detail"].startswith("publickey: must be the one part")
    made = await alice.call("POST", "/uas", files=upload(KEY.public), imagename=url, ports="80,443")
    bobs = (await bob.call("POST", "/uas", files=upload(KEY.public)))["uai_name"]
    name = made["uai_name"]
    [shown] = await until(
        lambda: alice.call("GET", "/uas"),
        lambda seen: seen[0]["uai_status"] == "Running: Ready" and "uai_ip" in seen[0],
    )
    assert shown == {
        "uai_name": name,
        "username": username,
        "uai_img": url,
        "uai_status": "Running: Ready",
        "uai_msg": "",
        "uai_connect_string": f"ssh {username}@{shown['uai_ip']} -p 30123",
        "uai_ip": shown["uai_ip"],
        "uai_portmap": {"80": 80, "443": 443},
        "uai_host": node,
        "uai_age": "0m",
    }
    assert await names(admin, "/uas") == []
    assert await names(admin, "/uais") == [name, bobs]
    assert await names(admin, "/uais", username=username, host=node) == [name]
    assert await names(admin, "/uais", host="elsewhere") == []
    assert await names(bob, "/uais") == [bobs]
    assert await names(bob, "/uais", username=username) == []

    assert (await bob.refusal("DELETE", "/uas", uai_list=name))[0] == 404
    assert (await bob.refusal("DELETE", "/uas"))[0] == 400
    assert await bob.call("DELETE", "/uais", username=username) == []
    assert await alice.call("DELETE", "/uas", uai_list=f"{bobs},{name}") == [
        f"Successfully deleted {name}",
        f"Failed to delete {bobs}: not found",
    ]
    assert await bob.call("DELETE", "/uais") == [f"Successfully deleted {bobs}"]
    await admin.config("PATCH", f"images/{other.image}", default="False")


async def test_administrators_create_list_and_delete_any(world, http):
    team, admin = await world.team(), Cray(http, world.admin)
    owner, path = team.member.name, "/admin/uais"
    users = await world.admin.create("UaiClass", image=team.image, groups=connect(team))
    brokers = await world.admin.create("UaiClass", image=team.image, creationClass=users["id"])
    await world.admin.update("Group", team.id, quotaCpu=2)
    size = await world.size(team, cpuLimit=3, gpuLimit=0)
    huge = await world.admin.create(
        "UaiClass", image=team.image, instanceType=size, groups=connect(team)
    )
    given = {
        "class_id": users["id"],
        "owner": owner,
        "passwd_str": "lab::1234:100:Lab:/home/lab:/bin/sh",
        "publickey_str": KEY.public,
    }
    name = unique("named")
    made = await admin.call("POST", path, **given, uai_name=name)
    assert (made["uai_name"], made["username"], made["uai_status"]) == (name, owner, "Pending")
    assert made["uai_connect_string"] == "ssh lab@<pending IP Address>"
    assert "node" in made["uai_msg"]
    assert await admin.call("GET", f"{path}/{name}") == made
    second = (await admin.call("POST", path, **given))["uai_name"]
    broker = (await admin.call("POST", path, class_id=brokers["id"], owner="broker"))["uai_name"]
    assert await names(admin, path) == [name, second, broker]
    assert await names(admin, path, owner=owner, class_id=users["id"]) == [name, second]

    for call, query, status, words in (
        (("POST", path), {"owner": owner}, 404, "default"),
        (("POST", path), {**given, "uai_name": name}, 409, name),
        (("POST", path), {**given, "uai_name": "No.Name"}, 400, "uai_name: "),
        (("POST", path), {**given, "class_id": "absent"}, 400, "class_id: "),
        (("POST", path), {**given, "owner": "absent"}, 400, "owner: "),
        (("POST", path), {**given, "passwd_str": "r::0:0:R:/r:/bin/sh"}, 400, "passwd_str: "),
        (("POST", path), {**given, "publickey_str": KEY.private}, 400, "publickey_str: "),
        (("POST", path), {**given, "class_id": huge["id"]}, 422, "cpu"),
        (("GET", f"{path}/absent"), {}, 404, "absent"),
        (("DELETE", path), {}, 400, "is needed, or class_id or owner"),
        (("DELETE", path), {"owner": ""}, 400, "owner: is empty"),
        (("DELETE", "/uais"), {"usrname": "x"}, 400, 'did you mean "username"'),
        (("DELETE", "/admin/config"), {}, 409, name),
    ):
        found, detail = await admin.refusal(*call, **query)
        assert (found, words in detail) == (status, True), detail
    for call in (("GET", path), ("POST", path), ("DELETE", path), ("GET", f"{path}/{name}")):
        assert (await Cray(http, team.api).refusal(*call, owner=owner))[0] == 403

    for where, query, deleted in (
        (path, {"uai_list": name, "owner": "broker"}, name),
        ("/uais", {}, second),
        (path, {"class_id": brokers["id"]}, broker),
    ):
        assert await admin.call("DELETE", where, **query) == [f"Successfully deleted {deleted}"]
