"""Cray's objects, as its service lists them, and a caller of its routes."""

import json

PREFIX = "/apis/uas-mgr/v1"


def image(id_="img-1", **fields):
    return {"image_id": id_, "imagename": f"example.com/{id_}:7", "default": False, **fields}


def resource(id_="res-1", **fields):
    return {
        "resource_id": id_,
        "comment": "Two cores and a card",
        "limit": json.dumps({"cpu": "2", "memory": "3G", "nvidia.com/gpu": "1"}),
        "request": json.dumps({"cpu": "250m", "memory": "2Gi"}),
        **fields,
    }


def volume(id_="vol-1", **fields):
    source = {"csi": {"driver": "fs.example.com", "volume_attributes": {"sub_dir": "a"}}}
    named = {"volume_id": id_, "volumename": id_, "mount_path": f"/mnt/{id_}"}
    return {**named, "volume_description": source, **fields}


def uai_class(id_="class-1", uses=None, size=None, mounts=(), **fields):
    uses = uses or image()
    return {
        "class_id": id_,
        "comment": "",
        "default": False,
        "image_id": uses["image_id"],
        "uai_image": uses,
        "resource_id": size and size["resource_id"],
        "resource_config": size,
        "volume_list": [each["volume_id"] for each in mounts],
        "volume_mounts": list(mounts),
        "namespace": "user",
        "priority_class_name": "uai-priority",
        "public_ip": False,
        "opt_ports": [],
        "replicas": 1,
        "service_account": None,
        "tolerations": None,
        "timeout": None,
        "uai_compute_network": True,
        "uai_creation_class": None,
        **fields,
    }


class Cray:
    def __init__(self, http, api):
        self._http = http
        self._url = api.url + PREFIX
        self._headers = {"Authorization": f"Bearer {api.token}"} if api.token else {}

    async def send(self, method, path, files=None, **query):
        return await self._http.request(
            method, self._url + path, params=query, files=files, headers=self._headers
        )

    async def call(self, method, path, **query):
        response = await self.send(method, path, **query)
        assert response.status_code == (201 if method == "POST" else 200), response.text
        return response.json()

    async def config(self, method, path, **query):
        return await self.call(method, f"/admin/config/{path}", **query)

    async def refusal(self, method, path, **query):
        """The status and the detail. A path without a leading slash is one of the config's."""
        path = path if path.startswith("/") else f"/admin/config/{path}"
        response = await self.send(method, path, **query)
        problem = response.json()
        assert response.headers["content-type"] == "application/problem+json", problem
        assert (problem["status"], problem["title"]) == (
            response.status_code,
            response.reason_phrase,
        )
        return problem["status"], problem["detail"]
