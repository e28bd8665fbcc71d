from graphql_api.identity.group_fields import admin_only_fields, differences, encode_attributes
from tests.builders import cases


@cases(
    "fields, stored, privileged",
    {
        "a switch that was never set stays off": ({"enabledDeployment": False}, {}, []),
        "one that was on is turned off": (
            {"enabledDeployment": False},
            {"enabled-deployment": ["true"]},
            ["enabledDeployment"],
        ),
        "a namespace is called false": ({"namespace": "false"}, {}, ["namespace"]),
        "a quota is sent back in another spelling": (
            {"quotaMemory": 64},
            {"quota-memory": ["64Gi"]},
            [],
        ),
        "a quota is raised": ({"quotaMemory": 65}, {"quota-memory": ["64Gi"]}, ["quotaMemory"]),
        "a quota is lifted": ({"quotaGpu": None}, {"quota-gpu": ["0"]}, ["quotaGpu"]),
    },
)
def test_what_needs_an_administrator(fields, stored, privileged):
    assert admin_only_fields(differences(encode_attributes(fields), stored), stored) == privileged
