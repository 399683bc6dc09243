"""Containers fail, restart and scale under a running network, and no spike changes."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from compose import PATIENCE_S, Compose, run, wait_until
from grpcurl import Grpcurl, parse_replies

NETWORK = {"network": "steady"}
WIRING = {"source": "n", "target": "n", "in_degree": 20, "delay_ms": 2}
DRIVE = {"poisson_rate": 8000, "poisson_weight": 28}
COMMANDS = [
    {"spawn": {"name": "n", "model": "iaf_psc_exp", "count": 100, "params": DRIVE}},
    {"connect": WIRING | {"weight_from": {"uniform": {"min": -120, "max": 100}}}},
]


def client(compose: Compose) -> Grpcurl:
    return Grpcurl(compose.address("coordinator"), compose.token)


def spikes(replies: list[dict]) -> list[tuple[float, int]]:
    parts = (part for reply in replies for part in reply.get("spikes", []))
    return [spike for part in parts for spike in zip(part["timesMs"], part["indices"], strict=True)]


def wait_until_running_on(compose: Compose, nodes: int) -> None:
    api = client(compose)

    def is_placed() -> bool:
        network = api("GetNetwork", NETWORK)
        hosts = network.get("nodes", [])
        return len(hosts) == nodes and hosts == api.node_names() and "recovering" not in network

    def time_ms() -> float:
        return api("GetNetwork", NETWORK).get("timeMs", 0)

    wait_until(f"the network is on {nodes} nodes", is_placed)
    then_ms = time_ms()
    wait_until("the clock moves", lambda: time_ms() > then_ms)


@contextmanager
def spread_network(compose: Compose) -> Iterator[None]:
    """Leaves the cluster as it found it: empty, with three nodes."""
    api = client(compose)
    wait_until("three nodes are listed", lambda: len(api.node_names()) == 3)
    api("CreateNetwork", NETWORK | {"placement": "PLACEMENT_SPREAD"})
    api("Apply", NETWORK | {"commands": COMMANDS})
    try:
        yield
    finally:
        # New containers take the first free names, which other tests count on.
        compose("rm", "--stop", "--force", "node")
        compose.up()
        api = client(compose)
        for network in api("ListNetworks", {})["networks"]:
            api("DeleteNetwork", {"network": network["network"]})


def run_undisturbed(api: Grpcurl, duration_ms: float) -> list[dict]:
    calm = {"network": "calm"}
    api("CreateNetwork", calm)
    api("Apply", calm | {"commands": COMMANDS})
    return api.stream("Run", calm | {"duration_ms": duration_ms, "record": ["n"]})


def test_a_watch_misses_no_spike_while_nodes_fail_and_scale(compose, tmp_path):
    with spread_network(compose), (tmp_path / "watched").open("w+") as output:
        api = client(compose)
        command = api.command("Watch")
        watch = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, text=True)
        try:
            watch.stdin.write(json.dumps(NETWORK | {"record": ["n"]}))
            watch.stdin.close()
            wait_until("the watch has begun", lambda: (tmp_path / "watched").stat().st_size > 0)
            api("Start", NETWORK | {"speed": 0.05})
            disturb_nodes(compose)
            end_ms = api("Stop", NETWORK)["timeMs"]
            expected = spikes(run_undisturbed(api, end_ms))
            # This ends the watch.
            api("DeleteNetwork", NETWORK)
            watch.wait(PATIENCE_S)
        finally:
            watch.kill()
        output.seek(0)
        assert expected
        assert spikes(parse_replies(output.read())) == expected


def disturb_nodes(compose: Compose) -> None:
    first, second, third = compose.containers("node")
    [bridge] = third["NetworkSettings"]["Networks"]
    for harm, cure in [
        (["kill", first["Id"]], ["start", first["Id"]]),
        (["pause", second["Id"]], ["unpause", second["Id"]]),
        (
            ["network", "disconnect", bridge, third["Id"]],
            ["network", "connect", bridge, third["Id"]],
        ),
    ]:
        run(["docker", *harm])
        try:
            wait_until_running_on(compose, 2)
        finally:
            run(["docker", *cure])
        wait_until_running_on(compose, 3)

    for node in [first, second, third]:
        run(["docker", "restart", node["Id"]])
        wait_until_running_on(compose, 3)

    for count in [2, 4, 1]:
        compose("up", "--detach", "--no-build", "--scale", f"node={count}")
        wait_until_running_on(compose, count)


def test_a_started_network_outlives_its_coordinators_container(compose):
    with spread_network(compose):
        client(compose)("Start", NETWORK | {"speed": 0.05})
        wait_until_running_on(compose, 3)
        [coordinator] = compose.containers("coordinator")
        run(["docker", "kill", coordinator["Id"]])
        run(["docker", "rm", coordinator["Id"]])
        compose.up()
        wait_until_running_on(compose, 3)

        api = client(compose)
        run_undisturbed(api, api("Stop", NETWORK)["timeMs"])
        steady, calm = (
            spikes(api.stream("Run", {"network": network, "duration_ms": 200, "record": ["n"]}))
            for network in ["steady", "calm"]
        )
        assert calm
        assert steady == calm
