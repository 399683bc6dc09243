"""The API's standard examples, typed into grpcurl as a user would."""

import math
import uuid

import pytest
import yaml
from compose import ROOT
from grpcurl import Grpcurl, outputs


def test_three_perceptrons_on_three_nodes(api):
    for n in "123":
        group = api("Spawn", {"name": f"n{n}", "node": f"node-{n}"})["group"]
        uuid.UUID(group["id"])
        expected = {"name": f"n{n}", "model": "sigmoid", "count": 1, "nodes": [f"node-{n}"]}
        assert {field: group[field] for field in expected} == expected
    assert api("Connect", {"source": "n1", "target": "n2"}) == {"synapses": 1}
    assert api("Connect", {"source": "n1", "target": "n3"}) == {"synapses": 1}
    assert [node["neurons"] for node in api("ListNodes", {})["nodes"]] == [1, 1, 1]

    reply = api("Pass", {"neurons": ["n1"], "values": [0.5]})
    assert reply["timeMs"] == 0.1
    assert outputs(reply) == [("n2", [0.562177]), ("n3", [0.562177])]
    reply = api("Pass", {"neurons": ["n1"], "values": [1]})
    assert outputs(reply) == [("n2", [0.622459]), ("n3", [0.622459])]
    reply = api("Stimulate", {"neurons": ["n2"], "source": "n1", "values": [0]})
    assert outputs(reply) == [("n2", [0.5])]

    api("Terminate", {"neurons": ["n2"]})
    assert "Code: NotFound" in api.refusal("Read", {"neurons": ["n2"]})


def test_neurons_with_their_own_weights(api):
    api("Spawn", {"name": "n", "model": "tanh", "weights": [0.8, 0.5], "params": {"bias": 0.3}})
    reply = api("Stimulate", {"neurons": ["n"], "values": [0.6, -0.5]})
    assert outputs(reply) == [("n", [0.485381])]

    api("Spawn", {"name": "d", "model": "linear", "weights": [8, 7, 9, 7, 0]})
    reply = api("Stimulate", {"neurons": ["d"], "values": [3, 6, 9, 10, 3]})
    assert outputs(reply) == [("d", [8 * 3 + 7 * 6 + 9 * 9 + 7 * 10 + 0 * 3])]

    group = api("Spawn", {"name": "r", "model": "tanh", "inputs": 3})["group"]
    assert len(set(group["weights"])) == 3
    assert all(-1 <= weight <= 1 for weight in group["weights"])
    [output] = api("Stimulate", {"neurons": ["r"], "values": [1, 1, 1]})["outputs"]
    expected = math.tanh(sum(group["weights"] + group["biases"]))
    assert output["values"] == pytest.approx([expected], abs=1e-6)


def test_two_dot_products_summed_across_nodes(api):
    api("Spawn", {"name": "a", "model": "linear", "weights": [2, 1, 10, 1, 7], "node": "node-1"})
    api("Spawn", {"name": "b", "model": "linear", "weights": [2, 8, 8, 0, 3], "node": "node-2"})
    api("Spawn", {"name": "sum", "model": "linear", "node": "node-3"})
    for source in "ab":
        api("Connect", {"source": source, "target": "sum", "weight": 1})
    reply = api("Stimulate", {"neurons": ["a", "b"], "values": [10, 10, 6, 1, 8, 0, 9, 3, 5, 3]})
    assert outputs(reply) == [("a", [147]), ("b", [105]), ("sum", [252])]


def test_a_spiking_network(api):
    cuba = {"network": "cuba"}
    api("CreateNetwork", cuba | {"dt_ms": 0.1, "seed": 1, "placement": "PLACEMENT_SPREAD"})
    exc = {
        "name": "exc",
        "model": "iaf_psc_exp",
        "count": 3200,
        "params": {"tau_m": 20, "E_L": -49},
        "vary": {"V_m": {"uniform": {"min": -60, "max": -50}}},
    }
    assert api("Spawn", cuba | exc)["group"]["nodes"] == ["node-1", "node-2", "node-3"]
    loop = {"source": "exc", "target": "exc"}
    rule = {"probability": 0.02, "weight": 20.25, "delay_ms": 0.1}
    synapses = api("Connect", cuba | loop | rule)["synapses"]
    # Five standard deviations of the binomial count.
    assert synapses == pytest.approx(3200 * 3200 * 0.02, abs=2240)

    replies = api.stream("Run", cuba | {"duration_ms": 1000, "record": ["exc"]})
    assert replies[-1]["timeMs"] == 1000
    records = [record for reply in replies for record in reply.get("spikes", [])]
    assert {record["group"] for record in records} == {"exc"}
    spikes = [s for r in records for s in zip(r["timesMs"], r["indices"], strict=True)]
    assert spikes == sorted(spikes)
    # The resting potential is above the threshold, so every neuron fires.
    assert {index for _, index in spikes} == set(range(3200))

    reply = api("Read", cuba | {"neurons": ["exc[0:3]"], "variable": "V_m"})
    [(selector, potentials)] = outputs(reply)
    assert (selector, len(potentials)) == ("exc[0:3]", 3)
    assert all(-70 <= potential < -55 for potential in potentials)
    api("Update", cuba | {"neurons": ["exc[0]"], "params": {"I_e": 200}})
    reply = api("Read", cuba | {"neurons": ["exc[0:2]"], "variable": "I_e"})
    assert outputs(reply) == [("exc[0:2]", [200, 0])]

    network = api("GetNetwork", cuba)
    assert (network["timeMs"], network["neurons"]) == (1000, 3200)
    assert int(network["synapses"]) == synapses
    page = api("ListSynapses", cuba | loop)
    assert page["nextPageToken"]
    assert {(each["weight"], each["delayMs"]) for each in page["synapses"]} == {(20.25, 0.1)}
    assert page["synapses"][0]["source"] == "exc[0]"


def test_a_spike_source_fires_when_told(api):
    times = [{"index": 0, "times_ms": [0.3, 1]}]
    api("Spawn", {"name": "s", "model": "spike_source", "spike_times": times})
    replies = api.stream("Run", {"duration_ms": 2, "record": ["s"]})
    records = [record for reply in replies for record in reply.get("spikes", [])]
    assert [time for record in records for time in record["timesMs"]] == [0.3, 1]


def test_a_session_answers_in_order_and_outlives_an_error(api):
    spawned, refused, stimulated = api.stream(
        "Session",
        {"spawn": {"name": "n", "model": "linear", "weights": [2]}},
        {"stimulate": {"neurons": ["missing"], "values": [1]}},
        {"stimulate": {"neurons": ["n"], "values": [21]}},
    )
    assert spawned["spawn"]["group"]["name"] == "n"
    assert refused["error"]["code"] == 5
    assert outputs(stimulated["stimulate"]) == [("n", [42])]


def test_the_xor_file(api):
    file = yaml.safe_load((ROOT / "examples/xor.yaml").read_text())
    commands = file.pop("commands")
    api("CreateNetwork", file | {"placement": "PLACEMENT_SPREAD"})
    results = api("Apply", {"network": file["network"], "commands": commands})["results"]
    assert outputs(results[-1]["pass"]) == [("y", [0, 1, 1, 0])]


def test_an_error_has_readable_details(api):
    refusal = api.refusal("Spawn", {"params": {"bais": 1}})
    assert "Code: InvalidArgument" in refusal
    assert "bias" in refusal
    assert '"reason": "INVALID_ARGUMENT"' in refusal
    assert '"field": "params.bais"' in refusal


@pytest.mark.parametrize("token", [None, "wrong"])
def test_only_health_and_reflection_are_open(api, token):
    outsider = Grpcurl(api.address, token)
    for call in ["Spawn", "Run", "Session", "ListNodes"]:
        assert "Code: Unauthenticated" in outsider.refusal(call, {})
    assert api("ListNeurons", {}) == {}

    assert outsider("grpc.health.v1.Health/Check", {}) == {"status": "SERVING"}
    services = {f"neurond.v1.{name}Service" for name in ["Neuron", "Network", "Cluster"]}
    assert services <= set(outsider.services())
