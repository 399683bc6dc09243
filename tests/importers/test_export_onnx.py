"""An exported network gives the same outputs in ONNX Runtime."""

import contextlib
import json
import os
from pathlib import Path

import neurond
import numpy as np
import onnx
import onnxruntime
import pytest
from exporting import export, fresh, loaded, pick, random_edit, random_rule, refusal, some
from onnx_graphs import Graph, runtime

PUBLISHED = os.environ.get("NEUROND_PUBLISHED_DATA")


def exported(server, network, folder, *flags):
    model = onnx.load(export(server, network, folder / "net.onnx", "--overwrite", *flags))
    onnx.checker.check_model(model, full_check=True)
    return model


def assert_gives(model, rows, expected):
    """With ONNX Runtime's own rewriting of the graph, and without."""
    optimised = onnxruntime.InferenceSession(model.SerializeToString())
    for session in (runtime(model), optimised):
        (found,) = session.run(["output"], {"input": np.float32(rows)})
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * abs(expected).max())


def assert_agree(model, network, rows, inputs="input", outputs=("output",)):
    assert_gives(model, rows, np.hstack(list(network.pass_values(inputs, rows, outputs))))


def operators(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("targets", [["kind"], ["size"], ["left", "up"]])
def test_what_train_makes(server, tmp_path, targets):
    x = np.random.default_rng(0).normal([0, 50, -3], [1, 20, 0.1], (40, 3)).round(3)
    columns = {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2]}
    answers = {
        "kind": np.array(["cat", "dog", "eel"])[np.digitize(x[:, 0], [-0.5, 0.5])],
        "size": x[:, 0] * x[:, 1],
        "left": (x[:, 0] < 0) * 1,
        "up": (x[:, 1] > 50) * 1,
    }
    columns.update({name: answers[name] for name in targets})
    table = [columns, *zip(*columns.values(), strict=True)]
    file = tmp_path / "samples.csv"
    file.write_text("".join(",".join(map(str, row)) + "\n" for row in table))
    flags = ["--target", ",".join(targets), "--hidden", "8,5", "--epochs", 20]
    network = loaded(server, "train", file, *flags)
    model = exported(server, network, tmp_path)
    assert_agree(model, network, x)
    assert operators(model).count("MatMul") == 3
    labels = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    classes = ["cat", "dog", "eel"] if targets == ["kind"] else targets
    assert labels == {"input_labels": ["a", "b", "c"], "output_labels": classes}
    assert_agree(model, loaded(server, "import", tmp_path / "net.onnx"), x)


def test_every_level_model_without_state(server, tmp_path):
    network, rng = fresh(server), np.random.default_rng(0)
    x, groups = network.spawn("x", "linear", 4), []
    for name, model in server.client.models().items():
        if model.spiking or any(parameter.state for parameter in model.parameters):
            continue
        for size in (1, 4):
            params = {it.name: np.resize(rng.uniform(0.2, 1, size), 4) for it in model.parameters}
            groups.append(network.spawn(f"{name}{size}x", name, 4, params=params))
            network.connect(x, groups[-1], one_to_one=True, weight=2)
    network.update("inverse1x", params={"bias": 0})
    assert len(groups) > 50
    rows = np.float32([*rng.uniform(-4, 4, (20, 4)), np.zeros(4)])
    (found,) = runtime(exported(server, network, tmp_path)).run(None, {"input": rows})
    outputs = network.pass_values(x, rows, groups)
    for group, part, wanted in zip(groups, np.hsplit(found, len(groups)), outputs, strict=True):
        np.testing.assert_allclose(part, wanted, rtol=1e-4, atol=1e-5, err_msg=group.group)


@pytest.mark.parametrize("seed", range(12))
def test_random_layers_after_edits(server, three_nodes, tmp_path, seed):
    server, rng = three_nodes if seed % 2 else server, np.random.default_rng(seed)
    network = fresh(server, seed=seed)
    groups = [network.spawn("input", "linear", 18)]
    for number in range(5):
        target = network.spawn(
            f"layer{number}",
            pick(rng, ["tanh", "sigmoid", "softmax", "softsign"]),
            18,
            params={"bias": neurond.uniform(-1, 1)},
            combine=pick(rng, ["", "", "max", "min", "mean", "product"]),
        )
        for _ in range(rng.integers(1, 4)):
            source = pick(rng, groups)
            *ends, rule = random_rule(rng, source, target)
            network.connect(*ends, weight=neurond.uniform(-1, 1), **rule)
            if rng.random() < 0.5:
                # An edit may name only the terminated, or a part of a kernel.
                with contextlib.suppress(neurond.ServerError):
                    random_edit(rng, network, source, target)
        groups.append(target)
    outputs = [*groups[1:-1], some(rng, groups[-1])]
    flags = [word for output in outputs for word in ("--output", output.selector)]
    model = exported(server, network, tmp_path, *flags)
    assert_agree(model, network, rng.uniform(-1, 1, (5, 18)), outputs=outputs)


def test_a_trained_convolutional_network(server, tmp_path):
    network, rng = fresh(server), np.random.default_rng(0)
    for name, model, count, combine in [
        ("input", "linear", 72, ""),
        ("features", "relu", 144, ""),
        ("greatest", "linear", 36, "max"),
        ("mean", "linear", 16, "mean"),
        ("output", "softmax", 3, ""),
    ]:
        network.spawn(name, model, count, combine=combine)
    kernel = {"input_shape": [6, 6], "kernel_shape": [3], "padding": [1]}
    network.connect("input", "features", convolution=kernel, weight=neurond.he())
    pool = {"input_shape": [6, 6], "kernel_shape": [2], "stride": [2], "groups": 4}
    network.connect("features", "greatest", convolution=pool, weight=1)
    pool = {**pool, "input_shape": [3, 3], "padding": [0, 0, 1, 1]}
    network.connect("greatest", "mean", convolution=pool, weight=1)
    network.connect("mean", "output", weight=neurond.glorot())
    x = rng.uniform(-1, 1, (12, 72))
    network.train("input", "output", x, np.tile(np.eye(3), (4, 1)), epochs=5, frozen=["greatest"])
    model = exported(server, network, tmp_path)
    assert_agree(model, network, x)
    assert [it for it in operators(model) if it in ("Conv", "MaxPool")] == [
        "Conv",
        "MaxPool",
        "Conv",
    ]
    copy = loaded(server, "run", export(server, network, tmp_path / "net.yaml"))
    found, wanted = (it.pass_values("input", x, "output")[0] for it in (copy, network))
    np.testing.assert_array_equal(found, wanted)


def test_an_imported_model_comes_back(server, tmp_path):
    graph = Graph()
    x = graph.input("n", 2, 5, 5)
    y = graph.Relu(graph.Add(x, graph.Conv(x, graph.random(2, 2, 3, 3), pads=[1] * 4)))
    pooled = graph.MaxPool(y, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    gated = graph.Mul(pooled, graph.Sigmoid(graph.GlobalAveragePool(y)))
    scores = graph.Gemm(graph.Flatten(gated), graph.random(18, 4), graph.random(4))
    original, rows = graph.model(graph.LogSoftmax(scores)), graph.random(6, 2, 5, 5)
    onnx.save(original, tmp_path / "original.onnx")
    model = exported(server, loaded(server, "import", tmp_path / "original.onnx"), tmp_path)
    assert_gives(model, rows.reshape(6, -1), runtime(original).run(None, {x: rows})[0])


@pytest.mark.skipif(not PUBLISHED, reason="NEUROND_PUBLISHED_DATA is not set")
def test_mnist_comes_back(three_nodes, tmp_path):
    folder = Path(PUBLISHED) / "onnx"
    network = loaded(three_nodes, "import", folder / "mnist-8.onnx", "--placement", "spread")
    cases = json.loads((folder / "mnist-8.expected.json").read_text())["cases"]
    rows, scores = (np.array([np.ravel(it[key]) for it in cases]) for key in ("input", "output"))
    assert_gives(exported(three_nodes, network, tmp_path), rows, scores)


@pytest.mark.parametrize("inputs", [1, 3])
def test_inputs_with_external_weights_are_stimulated(server, tmp_path, inputs):
    network = fresh(server)
    first, last = network.spawn("first", "tanh", 3, inputs=inputs), network.spawn("last", count=2)
    network.connect(first, last, weight=neurond.glorot())
    rows = np.random.default_rng(0).uniform(-1, 1, (4, 3))
    assert_gives(exported(server, network, tmp_path), rows, network.stimulate(first, rows, last)[0])


def test_a_layer_that_takes_several_windows(server, tmp_path):
    network = fresh(server)
    first, last = network.spawn("input", "linear", 1500), network.spawn("output", "tanh", 1100)
    network.connect(first, last, weight=neurond.glorot())
    network.connect(first, last, in_degree=3, weight=neurond.uniform(-1, 1))
    rows = np.random.default_rng(0).uniform(-1, 1, (2, 1500))
    assert_agree(exported(server, network, tmp_path), network, rows)


@pytest.mark.parametrize("combine", ["sum", "max"])
def test_a_few_hubs_do_not_swell_the_model(server, tmp_path, combine):
    network = fresh(server)
    first = network.spawn("input", "linear", 2000)
    last = network.spawn("output", "linear", 2000, combine=combine)
    network.connect(first[:1990], last[:1990], one_to_one=True, weight=neurond.uniform(-1, 1))
    network.connect(first, last[7], weight=neurond.uniform(-1, 1))
    network.connect(first[:200], last[1000], weight=neurond.uniform(-1, 1))
    model = exported(server, network, tmp_path)
    assert model.ByteSize() < 200_000
    assert_agree(model, network, np.random.default_rng(0).uniform(-1, 1, (2, 2000)))


def test_selectors_choose_a_part(server, tmp_path):
    network = fresh(server)
    cells = network.spawn("cells", "iaf_psc_exp", 2)
    rates = network.spawn("rates", "linear", labels=["a", "b"])
    hidden, y = network.spawn("hidden", "tanh", 3), network.spawn("y", count=2)
    for source, target in [(cells, rates), (rates, hidden), (hidden, y)]:
        network.connect(source, target, weight=neurond.glorot())
    file = tmp_path / "net.onnx"
    assert "group `cells`: iaf_psc_exp neurons" in refusal(server, network, file)
    assert "--output: " in refusal(server, network, file, "--input", "rates", "--output", "z")
    assert "no input leads" in refusal(
        server, network, file, "--input", "y", "--output", network.spawn("apart").group
    )
    model = exported(server, network, tmp_path, "--input", "rates/b,a", "--input", "hidden[1]")
    assert_agree(model, network, [[1, 2, 3], [-1, 0, 4]], ["rates/b,a", "hidden[1]"], ["y"])


@pytest.mark.parametrize(
    ("model", "source", "cause"),
    [
        ("leaky", None, "group `h`: leaky neurons"),
        ("tanh", "x", "group `h`: its synapses from `x` have a delay"),
        ("tanh", "h", "group `h`: its synapses from `h` close a loop"),
        ("tanh", "y", "group `h`: its synapses from `y` have a delay"),
    ],
)
def test_what_is_no_layer_is_refused_by_name(server, tmp_path, model, source, cause):
    network = fresh(server)
    x, h, y = network.spawn("x", "linear"), network.spawn("h", model), network.spawn("y")
    network.connect(x, h)
    network.connect(h, y)
    if source:
        network.connect(source, h, delay_ticks=1)
    assert cause in refusal(server, network, tmp_path / "net.onnx")


def test_groups_that_feed_each_other_are_refused(server, tmp_path):
    network = fresh(server)
    one, other = network.spawn("one", count=2), network.spawn("other")
    network.connect(one[0], other)
    network.connect(other, one[1])
    cause = "group `other`: its synapses from `one` close a loop"
    assert cause in refusal(server, network, tmp_path / "net.onnx")
