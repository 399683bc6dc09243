"""The port as a browser meets it: the page's files, gRPC-Web, and the checks on Origin and Host."""

import struct
import subprocess
import time

import grpc
import neurond
import numpy as np
import pytest
from neurond.v1 import network_pb2, network_pb2_grpc, neuron_pb2


def post(process, path, message, **headers):
    encoded = message.SerializeToString()
    body = struct.pack(">BI", 0, len(encoded)) + encoded
    media_type = "application/grpc-web+proto"
    return process.http("POST", f"/neurond.v1.{path}", body, content_type=media_type, **headers)


def next_frame(response):
    _, length = struct.unpack(">BI", response.read(5))
    return response.read(length) if length else b""


def spawn(process, **headers):
    return post(process, "NeuronService/Spawn", neuron_pb2.SpawnRequest(), **headers)


def test_only_the_servers_own_page_may_call(start):
    processes = start(nodes=1)
    for process in processes:
        port = process.address.rpartition(":")[2]
        for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
            assert spawn(process, origin=origin).status == 403
        rebound = f"other.example:{port}"
        assert spawn(process, host=rebound, origin=f"http://{rebound}").status == 403
        assert process.http("GET", "/metrics", host=rebound).status == 403
        for host in (process.address, f"localhost:{port}"):
            response = spawn(process, host=host, origin=f"http://{host}")
            assert neuron_pb2.SpawnResponse.FromString(next_frame(response)).group.count == 1
            assert b"grpc-status:0" in next_frame(response)
            assert "access-control-allow-origin" not in response.headers
    assert neurond.Client(processes[0].address).network().describe().neurons == 4


def test_with_a_token_any_name_serves_but_the_token_guards(start):
    for process in start(nodes=1, token="owner"):
        named = {"host": "hub:50051", "origin": "http://hub:50051"}
        page = process.http("GET", "/", **named)
        assert page.status == 200
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
        for token, status in [("", "16"), ("looker", "7"), ("owner", None)]:
            response = spawn(process, authorization=f"Bearer {token}", **named)
            assert (response.status, response.headers["grpc-status"]) == (200, status)
        foreign = spawn(process, authorization="Bearer owner", origin="http://other.example")
        assert foreign.status == 403


def test_grpc_web_is_binary_only(start):
    for process in start(nodes=1):
        text = "application/grpc-web-text"
        path = "/neurond.v1.NeuronService/Spawn"
        refused = process.http("POST", path, "AAAAAAA=", content_type=text)
        assert refused.status == 415 and b"application/grpc-web+proto" in refused.read()
        response = spawn(process, accept=text)
        assert neuron_pb2.SpawnResponse.FromString(next_frame(response)).group.count == 1


@pytest.mark.parametrize("version", ["--http1.1", "--http2-prior-knowledge"])
def test_head_gets_the_headers_alone(start, version):
    for process in start(nodes=1):
        for path, status in [("/", "200"), ("/metrics", "200"), ("/none", "404")]:
            command = ["curl", "-sS", "--noproxy", "*", "--head", version, process.address + path]
            head = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
            assert head.stdout.split()[1] == status


@pytest.mark.parametrize("path", ["/view/../Cargo.toml", "/view/examples/none", "/index.php"])
def test_other_paths_are_not_found(start, path):
    assert start(nodes=0)[0].http("GET", path).status == 404


def test_a_watch_outlasts_the_silence_of_its_browser(start):
    coordinator, node = start(nodes=1)
    network = neurond.Client(coordinator.address).network()
    network.spawn("a", "linear")
    watch = post(node, "NetworkService/Watch", network_pb2.WatchRequest(record=["a"]))
    next_frame(watch)
    time.sleep(21)  # Any other silent connection is closed by now.
    network.pass_values("a", [3])
    assert network_pb2.WatchResponse.FromString(next_frame(watch)).samples[0].values == [3]


def test_a_proxy_may_pass_the_origin_on_in_plain_grpc(start):
    stub = network_pb2_grpc.NetworkServiceStub(grpc.insecure_channel(start(nodes=0)[0].address))
    origin = [("origin", "http://other.example")]
    assert stub.GetNetwork(network_pb2.GetNetworkRequest(), metadata=origin).network == "default"


def test_a_network_tells_its_links_and_its_loss(start):
    network = neurond.Client(start(nodes=2)[0].address).create_network("net", placement="spread")
    gone, x, cut, y = (network.spawn(name, "linear", 2) for name in ("gone", "x", "cut", "y"))
    for source in (gone, x, cut[0]):
        network.connect(source, y)
    network.terminate([gone, cut[0]])
    before = network.describe(details=True)
    assert [(link.source, link.target) for link in before.links] == [(0, 2)]
    assert not before.HasField("training_loss")
    *_, last = network.train(x, y, np.ones((4, 2)), np.zeros((4, 2)), epochs=5)
    assert network.describe(details=True).training_loss == last.loss > 0


def test_a_restored_network_does_not_tell_the_loss_of_another_training(start):
    network = neurond.Client(start(nodes=1)[0].address).create_network("net")
    x, y = (network.spawn(name, "linear", 2) for name in "xy")
    network.connect(x, y)
    network.checkpoint("untrained")
    for name, target in [("first", 0), ("second", 9)]:
        network.restore("untrained")
        list(network.train(x, y, np.ones((4, 2)), np.full((4, 2), target), epochs=5))
        network.checkpoint(name)
    network.restore("first")
    assert not network.describe(details=True).HasField("training_loss")
