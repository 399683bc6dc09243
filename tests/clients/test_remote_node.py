"""A node in a compose project of its own, which reaches its coordinator only at a TLS address."""

import json
from contextlib import ExitStack

import pytest
import yaml
from compose import Compose, run, wait_until
from grpcurl import Grpcurl, outputs

HUB = ["compose.yaml", "compose.published.yaml"]


def certify(folder, address: str) -> str:
    folder.mkdir(mode=0o755, exist_ok=True)
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=neurond"
    command += " -addext basicConstraints=critical,CA:FALSE"
    command += f" -addext subjectAltName=DNS:localhost,IP:{address}"
    run([*command.split(), "-out", "neurond.crt", "-keyout", "neurond.key"], cwd=folder)
    # The containers' user must read the key, and only root could give it to them.
    (folder / "neurond.key").chmod(0o644)
    return str(folder / "neurond.crt")


@pytest.fixture
def projects(tmp_path):
    """The hub publishes on the gateway of the remote project's network, which is this machine."""
    remote = Compose(
        "compose.remote-node.yaml",
        suffix="-remote",
        NEUROND_NAME="far",
        NEUROND_COORDINATOR="127.0.0.1:1",
        NEUROND_TLS_CA=certify(tmp_path / "stranger", "127.0.0.1"),
    )
    with ExitStack() as stack:
        stack.callback(remote, "down")
        remote("up", "--no-start", "--no-build")
        [network] = json.loads(run(["docker", "inspect", f"{remote.project}_default"]).stdout)
        gateway = network["IPAM"]["Config"][0]["Gateway"]
        authority = certify(tmp_path / "tls", gateway)
        settings = {"NEUROND_TLS_DIR": str(tmp_path / "tls"), "NEUROND_PUBLISH": f"{gateway}:0"}
        hub = Compose(*HUB, suffix="-hub", **settings)
        stack.callback(hub, "down", "--volumes")
        hub.up("--scale", "node=1")
        ports = hub.containers("coordinator")[0]["NetworkSettings"]["Ports"]["50051/tcp"]
        [address] = [f"{gateway}:{it['HostPort']}" for it in ports if it["HostIp"] == gateway]
        remote.token, remote.settings["NEUROND_COORDINATOR"] = hub.token, address
        yield hub, remote, address, authority


def test_a_remote_node_joins_over_tls_works_and_drains(projects):
    hub, remote, address, authority = projects
    api = Grpcurl(address, hub.token, f"-cacert={authority}")
    remote("up", "--detach", "--no-build")
    wait_until("the node doubts the hub", lambda: "certificate" in remote("logs").stdout)
    assert api.node_names() == ["node-1"]

    remote.settings["NEUROND_TLS_CA"] = authority
    remote.up()
    assert api.node_names() == ["far", "node-1"]
    [node], [coordinator] = remote.containers(), hub.containers("coordinator")
    assert not set(node["NetworkSettings"]["Networks"]) & set(
        coordinator["NetworkSettings"]["Networks"]
    )
    assert not any(node["NetworkSettings"]["Ports"].values())
    assert "Failed to dial" in Grpcurl(address, hub.token, "-plaintext").refusal("ListNodes", {})

    wide = {"network": "wide"}
    api("CreateNetwork", wide | {"placement": "PLACEMENT_SPREAD"})
    group = api("Spawn", wide | {"name": "x", "model": "linear", "count": 1000})["group"]
    assert group["nodes"] == ["far", "node-1"]
    api("Spawn", wide | {"name": "sum", "model": "linear"})
    api("Connect", wide | {"source": "x", "target": "sum", "weight": 1})
    assert outputs(api("Pass", wide | {"neurons": ["x"], "values": [2]})) == [("sum", [2000])]

    remote("stop")
    assert remote.containers()[0]["State"]["ExitCode"] == 0
    assert api("GetNetwork", wide)["nodes"] == ["node-1"]
    assert outputs(api("Read", wide | {"neurons": ["sum"]})) == [("sum", [2000])]


def test_the_port_is_not_published_without_tls():
    hub = Compose(*HUB, NEUROND_PUBLISH="127.0.0.1:0", NEUROND_TLS_DIR="")
    refusal = hub("config", check=False)
    assert refusal.returncode != 0
    assert "set NEUROND_TLS_DIR" in refusal.stderr


def test_only_the_coordinator_is_given_the_keys_to_a_bucket():
    settings = {"NEUROND_CHECKPOINT_STORE": "s3://bucket", "AWS_SECRET_ACCESS_KEY": "made-up"}
    config = Compose("compose.yaml", "compose.s3.yaml", **settings)("config").stdout
    services = yaml.safe_load(config)["services"]
    assert settings.items() <= services["coordinator"]["environment"].items()
    assert not settings.keys() & services["node"]["environment"].keys()
