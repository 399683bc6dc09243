"""An exported network file rebuilds the network, bit for bit."""

import contextlib
import json
import threading

import neurond
import numpy as np
import pytest
from exporting import (
    export,
    fresh,
    loaded,
    pick,
    random_edit,
    random_pairs,
    random_rule,
    refusal,
    some,
    synapses,
)

SIZE = 18
LEVELS = ["tanh", "sigmoid", "threshold", "softmax", "clamp", "leaky"]
SPIKING = ["iaf_psc_exp", "iaf_psc_delta", "izhikevich", "iaf_cond_exp", "pulse"]


def spawn_level(rng, network, name):
    model = pick(rng, LEVELS)
    params = {"threshold" if model == "threshold" else "bias": neurond.uniform(-1, 1)}
    if model == "leaky":
        params.update(tau=neurond.uniform(0.2, 2), state=neurond.normal(0, 1))
    return network.spawn(
        name,
        model,
        SIZE,
        params=params,
        combine=pick(rng, ["", "", "", "max", "mean", "min"]),
        activation="hard_sigmoid" if model == "leaky" else "",
        inputs=pick(rng, [None, None, 2]),
    )


def spawn_spiking(rng, network, name):
    model = pick(rng, SPIKING)
    strength = {"iaf_psc_exp": 500, "pulse": 0.7}.get(model, 6)
    params = {"poisson_rate": neurond.uniform(8000, 16000), "poisson_weight": strength}
    if model != "pulse":
        params["V_m"] = neurond.uniform(-70, -58)
    return network.spawn(name, model, SIZE, params=params)


def connect(rng, network, source, target, spiking):
    is_forward = source[0] < target[0]
    (_, source), (_, target) = source, target
    both_spike = source.group in spiking and target.group in spiking
    ends = random_rule(rng, source, target)
    rule = ends[2]
    delays = [0.1, 0.3] + [0] * is_forward
    if "convolution" not in rule:
        delays.append(neurond.uniform(0.1, 0.5))
    delay, stdp = pick(rng, delays), None
    if spiking.get(target.group) == "pulse":
        rule.pop("convolution", None)
    elif both_spike and delay != 0 and "convolution" not in rule and rng.random() < 0.6:
        stdp = {"w_max": 3, "learning_rate": 0.2}
    weight = neurond.uniform(0 if stdp else -1, 2)
    allow_self = bool(rng.integers(2))
    network.connect(
        *ends[:2], weight=weight, delay_ms=delay, stdp=stdp, allow_self=allow_self, **rule
    )
    if stdp and rng.random() < 0.5:
        pairs = random_pairs(rng, source, target, 100)
        network.update(source=source, target=target, pairs=pairs, plastic=False)


def grow(rng, network):
    """Builds, runs and edits a network, and returns its groups."""
    times = {index: rng.uniform(0.1, 8, 6) for index in range(0, SIZE, 2)}
    groups = [
        network.spawn("x", "linear", labels=[f"x {index}" for index in range(SIZE)]),
        network.spawn("clock", "spike_source", SIZE, spike_times=times),
    ]
    doomed = network.spawn("doomed", "tanh", 5)
    for number in range(5):
        spawn = spawn_level if number % 2 else spawn_spiking
        groups.append(spawn(rng, network, "" if number == 2 else f"g{number}"))
    models = {it.name or it.id: it.model for it in network.describe().groups}
    spiking = {name: model for name, model in models.items() if model not in [*LEVELS, "linear"]}
    network.connect(doomed, groups[3])
    numbered = list(enumerate(groups))
    for step in range(50):
        source, target = pick(rng, numbered), pick(rng, numbered[2:])
        connect(rng, network, source, target, spiking)
        if rng.random() < 0.5:
            # An edit may name only the terminated, or a part of a kernel.
            with contextlib.suppress(neurond.ServerError):
                random_edit(rng, network, source[1], target[1])
        if step % 12 == 0:
            network.pass_values("x", rng.uniform(-1, 1, (3, SIZE)), groups, ticks=6)
    network.terminate(doomed)
    network.update(some(rng, groups[2]), params={"poisson_rate": 1234.56789012345})
    network.update(groups[5][0], weights=rng.uniform(-1, 1, network.describe().groups[5].inputs))
    return [group.group for group in groups]


def behaviour(network, groups, seed):
    rng = np.random.default_rng(seed)
    inputs = next(it.inputs for it in network.describe().groups if it.name == groups[5])
    network.stimulate(groups[5], rng.uniform(-1, 1, inputs), ticks=0)
    outputs = network.pass_values("x", rng.uniform(-1, 1, (20, SIZE)), groups, ticks=3)
    models = {it.name or it.id: it.model for it in network.describe().groups}
    potentials = [network.read(name, "V_m") for name in groups if models[name] in SPIKING[:-1]]
    return [*outputs, *potentials]


@pytest.mark.parametrize("seed", [*range(8), 58])
def test_a_random_network_is_rebuilt_exactly(server, three_nodes, tmp_path, seed):
    origin, destination = {0: (three_nodes, server), 1: (server, three_nodes)}.get(
        seed, (server, server)
    )
    network = fresh(origin, seed=seed, dt_ms=0.1)
    groups = grow(np.random.default_rng(seed), network)
    file = export(origin, network, tmp_path / ("net.json" if seed % 2 else "net.yaml"))
    copy = loaded(destination, "run", file)
    assert synapses(copy) == synapses(network)

    network.reset()
    expected = behaviour(network, groups, seed)
    assert expected[2].sum() > 0
    for found, wanted in zip(behaviour(copy, groups, seed), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    assert synapses(copy) == synapses(network)


@pytest.mark.parametrize("model", ["tanh", "iaf_psc_delta"])
def test_what_took_the_place_of_a_cut_convolution_stays(server, tmp_path, model):
    network = fresh(server)
    a, b = network.spawn("a", model, 3), network.spawn("b", model, 3)
    network.connect(a, b, convolution={"input_shape": [3], "kernel_shape": [1]}, delay_ticks=0)
    network.disconnect(a[0:2], b)
    network.connect(a[0], b[0], weight=2)
    network.connect(b[1], a[1], weight=3, delay_ticks=0)
    copy = loaded(server, "run", export(server, network, tmp_path / "net.yaml"))
    assert synapses(copy) == synapses(network)
    assert sorted(copy.synapses().weights) == [0.5, 2, 3]


def test_every_model_keeps_its_parameters(server, tmp_path):
    network, models = fresh(server), server.client.models()
    for name in models:
        network.spawn(name, name, 2)
    copy = loaded(server, "run", export(server, network, tmp_path / "net.yaml"))
    for name, model in models.items():
        for parameter in model.parameters:
            found, wanted = (it.read(name, parameter.name) for it in (copy, network))
            np.testing.assert_array_equal(found, wanted)


def test_a_trained_network_is_written_as_its_layers(server, tmp_path):
    network = fresh(server)
    x, y = network.spawn("x", "linear", 2), network.spawn("y", "tanh", 3)
    network.connect(x, y, weight=neurond.glorot())
    network.train(x, y, [[0, 1], [1, 0]], [[0, 1, 0], [1, 0, 1]], epochs=3)
    steps = json.loads(export(server, network, tmp_path / "net.json").read_text())["commands"]
    assert [next(iter(step)) for step in steps] == ["spawn", "spawn", "connect"]
    assert steps[2]["connect"]["all_to_all"] == {}
    matrix = np.float32(steps[2]["connect"]["weight_from"]["list"]["values"]).reshape(3, 2)
    np.testing.assert_array_equal(matrix.T.ravel(), network.synapses().weights)


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_text_and_extreme_numbers_survive(server, tmp_path, suffix):
    labels = ['a"b', "c, d", "<&>", "=1+1", "007", "no", "# x", " é😀 ", "\\n", "a\u2028\ufeff"]
    weights = np.float32([3.4028235e38, 1e-45, 0, -0.1, 1e10, 1e-7, 0, 1, 2, 3])
    # Its shortest digits, read as an f64 first, round to its neighbour.
    weights[2] = np.uint32(0x15AE43FD).view(np.float32)
    network = fresh(server, seed=2**64 - 1)
    group = network.spawn("*a &b {", "tanh", labels=labels, weights=weights)
    network.connect(group, group, one_to_one=True, weight=weights, delay_ticks=3)
    copy = loaded(server, "run", export(server, network, tmp_path / f"net.{suffix}"))
    assert [neuron.label for neuron in copy.neurons()] == labels
    assert synapses(copy) == synapses(network)
    np.testing.assert_array_equal(copy.read(group[0], "weights"), weights)
    assert copy.describe().seed == 2**64 - 1


def test_what_is_too_large_for_one_step_takes_several(server, tmp_path):
    network = fresh(server)
    params = {"V_th": neurond.uniform(-80, -75), "E_L": neurond.uniform(-9, 9), "V_reset": -90}
    cells = network.spawn("cells", "iaf_psc_delta", 70_000, params=params, inputs=1)
    network.terminate(cells[0])
    # Most synapses come from a few sources, so the first window overflows.
    network.connect(cells[1:10], cells[0:30_000], weight=1)
    file = export(server, network, tmp_path / "net.yaml")
    assert file.read_text().count("- update") == 2
    copy = loaded(server, "run", file)
    assert copy.describe().synapses == network.describe().synapses == 9 * 29_999
    for variable in ["V_th", "E_L", "V_m", "weights"]:
        np.testing.assert_array_equal(copy.read(cells, variable), network.read(cells, variable))


def test_an_export_is_of_one_instant(three_nodes, tmp_path):
    network = fresh(three_nodes)
    groups = [network.spawn(f"g{at}", "iaf_psc_exp", 30, params={"I_e": 500}) for at in range(12)]
    for group in groups:
        network.connect(group, group, weight=0)
    network.start(speed=0.1)
    stop = threading.Event()

    def edit():
        weight = 0
        while not stop.is_set():
            weight += 1
            network.apply(
                {"update": {"source": it, "target": it, "weight": weight}} for it in groups
            )

    editor = threading.Thread(target=edit)
    editor.start()
    try:
        files = [export(three_nodes, network, tmp_path / f"{at}.json") for at in range(4)]
    finally:
        stop.set()
        editor.join()
    seen = set()
    for file in files:
        steps = json.loads(file.read_text())["commands"]
        (weight,) = {step["connect"]["weight"] for step in steps if "connect" in step}
        seen.add(weight)
    assert len(seen) > 1
    assert network.describe().running
    network.delete()


def test_refusals_leave_files_as_they_were(server, tmp_path):
    network, kept = fresh(server), tmp_path / "kept.yaml"
    kept.write_text("mine")
    assert "has no neurons" in refusal(server, network, kept, "--overwrite")
    assert "nowhere" in refusal(server, server.client.network("nowhere"), kept, "--overwrite")
    network.spawn("n")
    assert "--overwrite" in refusal(server, network, kept)
    assert "no export to `gexf`" in refusal(server, network, tmp_path / "net.gexf")
    assert "ONNX" in refusal(server, network, tmp_path / "net.yaml", "--input", "n")
    assert kept.read_text() == "mine"
    assert "spawn" in export(server, network, kept, "--overwrite").read_text()
