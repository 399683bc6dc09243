"""/metrics, the nodes' health, and request ids in the logs."""

import os
import signal
import subprocess

import grpc
import neurond
import pytest
from conftest import eventually
from neurond.v1 import network_pb2, network_pb2_grpc, neuron_pb2, neuron_pb2_grpc, training_pb2


def scrape(process, **headers):
    text = process.http("GET", "/metrics", **headers).read().decode()
    check = ["promtool", "check", "metrics"]
    verdict = subprocess.run(check, input=text, capture_output=True, text=True, check=False)
    assert verdict.returncode == 0, verdict.stderr
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    return {name.removeprefix("neurond_"): float(value) for name, value in samples}


def scrape_until_answered(process):
    """On a busy machine, a sound node can miss a scrape."""
    return eventually(lambda: (it := scrape(process))['node_responsive{node="n2"}'] and it)


def spiking_network(client):
    network = client.create_network("net", placement="spread")
    cells = network.spawn("cells", "iaf_psc_exp", 100, params={"I_e": 500})
    network.connect(cells, cells, in_degree=5, weight=1)
    return network


def test_every_process_gives_the_clusters_own_counts(start):
    coordinator, node, _ = start(nodes=2)
    client = neurond.Client(coordinator.address)
    network = spiking_network(client)
    spikes = len(network.run(100, record="cells").spikes["cells"].indices)
    network.reset()
    network.run(100)
    with pytest.raises(neurond.ServerError):
        network.read("nobody")
    nodes = client.nodes()
    for metrics in map(scrape_until_answered, (coordinator, node)):
        assert (metrics["neurons"], metrics["synapses"], metrics["nodes"]) == (100, 500, 2)
        assert (metrics["ticks_total"], metrics["spikes_total"]) == (2000, 2 * spikes)
        assert metrics["routed_bytes_total"] == sum(it.sent_bytes for it in nodes) > spikes > 0
        assert metrics['node_neurons{node="n1"}'] == 50
        assert metrics['call_duration_seconds_count{call="Run",code="Ok"}'] == 2
        assert metrics['call_duration_seconds_count{call="Read",code="NotFound"}'] == 1
        assert metrics["log_sync_duration_seconds_count"] >= 5
        assert 1e6 < metrics['node_memory_bytes{node="n2"}'] < 1e9
        assert 1e6 < metrics["coordinator_memory_bytes"] < 1e9
        assert metrics["recoveries_total"] == 0
    assert nodes[0].sent_bytes == nodes[1].received_bytes


def test_a_frozen_node_shows_and_a_lost_one_counts_as_a_recovery(start):
    coordinator, _, victim = start(nodes=2)
    client = neurond.Client(coordinator.address)
    network = spiking_network(client)
    victim.child.send_signal(signal.SIGSTOP)
    # Its threads go on until one of them has had a core and taken the signal.
    os.waitpid(victim.child.pid, os.WUNTRACED)
    assert scrape(coordinator)['node_responsive{node="n2"}'] == 0
    assert client.nodes()[1].unresponsive
    victim.child.kill()
    network.run(1)
    metrics = scrape(coordinator)
    assert (metrics["recoveries_total"], metrics['node_neurons{node="n1"}']) == (1, 100)
    assert 'node_neurons{node="n2"}' not in metrics


def test_metrics_need_either_token(start):
    for process in start(nodes=1, token="owner"):
        assert process.http("GET", "/metrics").status == 401
        assert process.http("GET", "/metrics", authorization="Bearer guess").status == 401
        for token in ("owner", "looker"):
            assert scrape(process, authorization=f"Bearer {token}")["nodes"] == 1


def test_a_node_without_its_coordinator_fails_the_scrape(start):
    coordinator, node = start(nodes=1)
    coordinator.child.kill()
    coordinator.child.wait()
    assert node.http("GET", "/metrics").status == 503


def test_a_requests_id_is_logged_wherever_it_goes(start):
    coordinator, relay, host, bystander = start(nodes=3)
    channel = grpc.insecure_channel(relay.address)
    neurons = neuron_pb2_grpc.NeuronServiceStub(channel)
    networks = network_pb2_grpc.NetworkServiceStub(channel)
    neurons.Spawn(neuron_pb2.SpawnRequest(name="a", node="n2", request_id="id-spawn"))
    list(networks.Run(network_pb2.RunRequest(ticks=1, request_id="id-run")))
    networks.Checkpoint(network_pb2.CheckpointRequest(name="c", request_id="id-checkpoint"))
    with pytest.raises(grpc.RpcError):
        neurons.Pass(neuron_pb2.PassRequest(neurons=["b"], request_id="id-refused"))
    for name in ("id-spawn", "id-run", "id-checkpoint", "id-refused"):
        for process in (coordinator, relay, host):
            process.logged(request_id=name)
    whole, parted = (training_pb2.TrainRequest(network="none", request_id=f"id-{n}") for n in "ab")
    for training in (networks.Train(whole), networks.TrainStreamed(iter([parted]))):
        with pytest.raises(grpc.RpcError):
            list(training)
    for name in ("id-a", "id-b"):
        for process in (coordinator, relay):
            process.logged(request_id=name, code="NotFound")
    # A relay reads none of a Session's commands.
    list(networks.Session(iter([network_pb2.Command(reset={"request_id": "id-session"})])))
    for process in (coordinator, host):
        process.logged(request_id="id-session")
    assert "id-" not in bystander.log.read_text()
