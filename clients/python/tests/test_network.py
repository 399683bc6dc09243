import pickle

import grpc
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurond

XOR_VALUES, XOR_TARGETS = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]


def test_a_weight_matrix_multiplies_rows(network):
    random = np.random.default_rng(0)
    matrix, rows = random.normal(size=(3, 5)), random.normal(size=(5, 7)).T
    x, y = network.spawn("x", "linear", 5), network.spawn("y", "linear", 3)
    assert network.connect(x, y, weight=matrix) == 15
    outputs = network.pass_values(x, rows, read=[y, x[:2]])
    assert_allclose(outputs[y], rows @ matrix.T, atol=1e-5)
    assert x[:2] in outputs and "y" in outputs and x not in outputs
    assert [array.shape for array in outputs] == [(7, 3), (7, 2)]
    assert (outputs.start_ms, outputs.time_ms) == pytest.approx((0, 0.7))
    assert network.pass_values("x", rows[0])[0].shape == (1, 3)
    assert_allclose(network.synapses().weights, matrix.T.ravel(), rtol=1e-6)
    for ends in [(x, y), ("x", "y")]:
        with pytest.raises(ValueError, match=r"give \(targets, sources\)"):
            network.connect(*ends, weight=matrix.T)
    with pytest.raises(neurond.ServerError, match="no group .z"):
        network.connect("x", "z", weight=matrix)


def test_stimulate_uses_external_weights(network):
    cells = network.spawn("cells", "linear", weights=[[1, 2], [3, 4], [5, 6]])
    assert network.stimulate(cells, [1, 10])[cells].tolist() == [[21, 43, 65]]
    with pytest.raises(ValueError, match=r"give \(neurons, inputs\)"):
        network.update(cells, weights=[[1, 3, 5], [2, 4, 6]])


def test_rules_and_distributions(network):
    a = network.spawn("a", "linear", 20, params={"bias": neurond.uniform(2, 3)})
    b = network.spawn("b", "linear", 20)
    assert 2 <= network.read(a, "bias").min() < network.read(a, "bias").max() < 3
    assert network.connect(a, b, in_degree=3, weight=neurond.he()) == 60
    assert network.connect(a, b, out_degree=2, weight=neurond.normal(0, 1, min=0)) == 40
    assert network.connect(a, b, total=7) == 7
    assert network.connect(a, a, probability=1, allow_self=False, delay_ticks=1) == 380
    assert network.disconnect(a, b) == 107
    kernel = {"input_shape": [20], "kernel_shape": [2]}
    network.connect(a, b[:19], convolution=kernel, weight=[-1, 1])
    assert network.pass_values(a, np.arange(20) * 2, read=b[:19])[0].tolist() == [[2] * 19]


def test_edits_show_in_the_listings(network):
    cells = network.spawn("cells", "linear", labels=["a", "b", "c"])
    network.connect(cells, cells, pairs=([0, 1], [1, 2]), weight=[1, 2], delay_ms=[0.5, 1])
    changed = network.update(cells["b"], silenced=True, source="cells/a", target=cells, weight=0)
    assert (changed.neurons, changed.synapses) == (1, 1)
    synapses = network.synapses()
    assert (synapses.sources, synapses.targets) == (["cells/a", "cells/b"], ["cells/b", "cells/c"])
    assert (synapses.weights.tolist(), synapses.delays_ms.tolist()) == ([0, 2], [0.5, 1])
    assert network.terminate(cells["c"]).synapses == 1
    assert [(cell.label, cell.silenced) for cell in network.neurons()] == [("a", 0), ("b", 1)]


def test_run_records_spikes_and_samples(network):
    source = network.spawn("source", "spike_source", 400, spike_times={300: [1, 3], 2: [2]})
    cells = network.spawn("cells", "iaf_psc_delta", 2)
    network.connect(source[300], cells[1], weight=5)
    records = network.run(4, record=[source, cells], probes=[(cells, "V_m")], interval_ms=1)
    assert records.spikes[source].indices.tolist() == [300, 2, 300]
    assert_allclose(records.spikes["source"].times_ms, [1, 2, 3])
    assert len(records.spikes[cells]) == 0
    samples = records.samples[cells, "V_m"]
    assert_allclose(samples.times_ms, [1, 2, 3, 4])
    assert_allclose(samples.values[:2], [[-70, -70], [-70, -70 + 5 * np.exp(-0.09)]], atol=1e-4)
    assert network.reset().previous_time_ms == pytest.approx(4)
    parts = list(network.run_stream(4, record=source))
    assert np.concatenate([part.spikes[source].indices for part in parts]).tolist() == [300, 2, 300]


def test_a_lone_probe_needs_no_list(network):
    cells = network.spawn("cells", "linear", params={"bias": 3})
    for probe, variable in [("cells", "output"), (neurond.Probe(cells, "bias"), "bias")]:
        samples = network.run(ticks=1, probes=probe).samples
        assert samples[cells, variable].values.tolist() == [[3]]


def test_samples_that_come_in_parts_are_joined(network):
    biases = np.arange(600_000)
    cells = network.spawn("cells", "linear", len(biases), params={"bias": biases})
    samples = network.run(ticks=2, record=cells).samples[cells, "output"]
    assert_allclose(samples.times_ms, [0.1, 0.2])
    assert_array_equal(samples.values, [biases, biases])


def test_a_watch_sees_a_started_network(network):
    source = network.spawn("source", "spike_source", spike_times={0: [5]})
    with network.watch(source) as stream:
        network.start(speed=1)
        fired = next(records.spikes[source] for records in stream if records.spikes[source])
    assert_allclose(fired.times_ms, [5])
    assert network.stop().time_ms >= 5
    assert not network.describe().running


def test_training_learns_xor_and_spares_the_frozen(network):
    x, hidden = network.spawn("x", "linear", 2), network.spawn("hidden", "tanh", 8)
    y = network.spawn("y", "sigmoid")
    network.connect(x, hidden, weight=neurond.glorot())
    network.connect(hidden, y, weight=neurond.glorot())
    frozen, seen = network.synapses(x, hidden[0]).weights, []
    history = network.train(
        x,
        y,
        XOR_VALUES,
        XOR_TARGETS,
        epochs=300,
        learning_rate=0.05,
        optimizer="adam",
        loss="cross_entropy",
        frozen=[(x, hidden[0]), hidden[1]],
        on_epoch=seen.append,
        clip_norm=5,
    )
    assert len(history) == 300 and seen == history
    assert network.pass_values(x, XOR_VALUES)[y].round().tolist() == XOR_TARGETS
    assert_array_equal(network.synapses(x, hidden[0]).weights, frozen)


def test_a_lone_frozen_name_needs_no_list(network):
    x, held, free = (network.spawn(name, "linear") for name in ("x", "held", "free"))
    network.connect(x, held, weight=1)
    network.connect(held, free, weight=1)
    network.train(x, free, [[1]], [[5]], epochs=3, frozen="held")
    assert network.synapses(x, held).weights[0] == 1 < network.synapses(held, free).weights[0]


def test_a_reward_strengthens_an_eligible_synapse(network):
    pre = network.spawn("pre", "spike_source", spike_times={0: [1]})
    post = network.spawn("post", "iaf_psc_delta")
    network.connect(pre, post, weight=20, delay_ms=1, stdp={"tau_eligibility_ms": 100})
    network.run(10)
    assert network.reward(1).synapses == 1
    assert network.synapses().weights[0] > 20


def test_apply_is_all_or_nothing(network):
    spawn = {"spawn": {"name": "a", "model": "linear", "vary": {"bias": neurond.uniform(0, 1)}}}
    with pytest.raises(neurond.ServerError, match="no group"):
        network.apply([spawn, {"connect": {"source": "a", "target": "b"}}])
    assert network.describe().neurons == 0
    _, passed = network.apply([spawn, {"pass": {"neurons": "a", "values": [3], "read": "a"}}])
    assert passed.outputs[0].values == [3]


def test_forks_checkpoints_and_files_keep_the_state(client, network, tmp_path):
    cells = network.spawn("cells", "linear", params={"bias": 7})
    network.checkpoint("early")
    network.save(tmp_path / "saved")
    with pytest.raises(FileExistsError, match="overwrite"):
        network.save(tmp_path / "saved")
    with pytest.raises(neurond.ServerError):
        network.save(tmp_path / "saved", checkpoint="missing", overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]
    copies = [network.fork("fork"), client.load(tmp_path / "saved", "loaded")]
    network.update(cells, params={"bias": 0})
    network.restore("early")
    assert [each.read(cells, "bias")[0] for each in (network, *copies)] == [7, 7, 7]
    assert [checkpoint.name for checkpoint in client.checkpoints(network.name)] == ["early"]
    network.delete_checkpoint("early")
    copies[0].delete()
    assert client.checkpoints(network.name) == []
    assert {each.network for each in client.networks()} & {"fork", "loaded"} == {"loaded"}


def test_a_refusal_has_the_servers_code_and_message(network):
    with pytest.raises(neurond.ServerError, match="NOT_FOUND: .*no group .nobody") as refusal:
        network.read("nobody")
    assert pickle.loads(pickle.dumps(refusal.value)).code == grpc.StatusCode.NOT_FOUND


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: n.connect("a", "b", probability=0.1, in_degree=2), "exclude each other"),
        (lambda n: n.connect("a", "b", pairs=([0], [1]), weight=[1, 2]), "one for each pair"),
        (lambda n: n.connect("a", "b", pairs=([-1], [1])), "sources is out of range"),
        (lambda n: n.connect("a", "b", pairs=([0.5], [1])), "give integers"),
        (lambda n: n.connect("a", "b", stdp={"wmax": 1}), "no field `wmax`.*w_max"),
        (lambda n: n.run(1, ticks=1), "exclude each other"),
        (lambda n: n.stimulate("a", [1], ticks=1, duration_ms=1), "exclude each other"),
        (lambda n: n.pass_values("a", []), "values is empty"),
        (lambda n: n.run(1, probes=[("a", "V_m", 1), ("a", "V_m", 2)]), "twice"),
        (lambda n: n.train("a", "b", [1], [1], optimizer="lion"), "one of adam, sgd"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(client, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(client.network("absent"))


def test_a_named_group_that_is_recorded_by_uuid_is_not_reported_silent(network):
    cells = network.spawn("cells", "iaf_psc_exp", params={"I_e": 900})
    spikes = network.run(50, record=cells.info.id).spikes
    assert list(spikes) == ["cells"] and len(spikes["cells"]) > 0
