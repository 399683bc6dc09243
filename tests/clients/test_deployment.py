"""What the Dockerfile and the compose file promise."""

import re

from compose import ROOT, wait_until
from grpcurl import Grpcurl, outputs


def test_compose_refuses_to_start_without_a_token(compose):
    refusal = compose("config", token="", check=False)
    assert refusal.returncode != 0
    assert "set NEUROND_TOKEN" in refusal.stderr


def test_containers_are_unprivileged_and_published_on_loopback(compose):
    containers = compose.containers()
    assert len(containers) == 4
    for container in containers:
        assert container["Config"]["User"] == "65532:65532"
        assert container["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
        published = container["NetworkSettings"]["Ports"]["50051/tcp"]
        assert [port["HostIp"] for port in published] == ["127.0.0.1"]
    assert compose.token not in compose("logs").stdout


def test_the_images_own_client_runs_the_xor_file(compose):
    volume = ["--volume", f"{ROOT / 'examples'}:/examples:ro"]
    arguments = ["run", "/examples/xor.yaml", "--server", "coordinator:50051"]
    done = compose("run", "--rm", "--no-deps", "-T", *volume, "node", *arguments)
    assert re.findall(r"y: (\d)", done.stdout) == ["0", "1", "1", "0"]
    Grpcurl(compose.address("coordinator"), compose.token)("DeleteNetwork", {"network": "xor"})


def test_nodes_scale_up_and_down(compose):
    api = Grpcurl(compose.address("coordinator"), compose.token)
    for count in [5, 3]:
        compose.up("--scale", f"node={count}")
        names = [f"node-{number + 1}" for number in range(count)]
        wait_until(f"{count} nodes are listed", lambda names=names: api.node_names() == names)
        wide = {"network": "wide"}
        api("CreateNetwork", wide | {"placement": "PLACEMENT_SPREAD"})
        group = api("Spawn", wide | {"name": "x", "model": "linear", "count": 1000})["group"]
        assert group["nodes"] == names
        api("Spawn", wide | {"name": "sum", "model": "linear"})
        api("Connect", wide | {"source": "x", "target": "sum", "weight": 1})
        assert outputs(api("Pass", wide | {"neurons": ["x"], "values": [2]})) == [("sum", [2000])]
        api("DeleteNetwork", wide)


def test_the_coordinator_stops_cleanly_and_its_successor_has_its_nodes_and_networks(compose):
    kept = {"network": "kept"}
    api = Grpcurl(compose.address("coordinator"), compose.token)
    api("CreateNetwork", kept)
    api("Spawn", kept | {"name": "x", "model": "linear"})
    api("Pass", kept | {"neurons": ["x"], "values": [7]})
    nodes = {node["State"]["StartedAt"] for node in compose.containers("node")}
    compose("stop", "coordinator")
    [coordinator] = compose.containers("coordinator")
    assert coordinator["State"]["ExitCode"] == 0
    through_node = Grpcurl(compose.address("node"), compose.token)
    assert "Code: Unavailable" in through_node.refusal("ListNodes", {})

    compose("rm", "--force", "coordinator")
    compose.up()
    api = Grpcurl(compose.address("coordinator"), compose.token)
    wait_until("the nodes have rejoined", lambda: len(api.node_names()) == 3)
    assert outputs(api("Read", kept | {"neurons": ["x"]})) == [("x", [7])]
    api("DeleteNetwork", kept)
    assert {node["State"]["StartedAt"] for node in compose.containers("node")} == nodes
