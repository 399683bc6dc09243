"""RNN, GRU and LSTM, one time step to a row, or unrolled."""

import resource

import numpy as np
import pytest
from onnx_graphs import (
    Graph,
    answers,
    assert_close,
    check_samples,
    check_sequences,
    imported,
    refusal,
    runtime,
    try_import,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
# Each activation's alphas and betas.
ACTIVATIONS = {
    "Relu": ([], []),
    "Tanh": ([], []),
    "Sigmoid": ([], []),
    "Softsign": ([], []),
    "Softplus": ([], []),
    "Elu": ([0.6], []),
    "LeakyRelu": ([0.2], []),
    "HardSigmoid": ([0.3], [0.4]),
    "ScaledTanh": ([0.8], [1.3]),
    "ThresholdedRelu": ([0.1], []),
    "Affine": ([0.3], [0.1]),
}


def random_layer(g, operator, features, units, direction="forward"):
    """The operands after X, and the attributes."""
    rows, ways = GATES[operator] * units, 1 + (direction == "bidirectional")
    operands = [g.random(ways, rows, features) / 2, g.random(ways, rows, units) / 2]
    operands += [g.choice("", g.random(ways, 2 * rows)), "", g.choice("", g.random(ways, 1, units))]
    attributes = {"hidden_size": units, **g.choice({}, {}, {"clip": 0.8})}
    if direction != "forward" or "clip" in attributes:
        attributes["direction"] = direction
    if operator == "LSTM":
        operands += [
            g.choice("", g.random(ways, 1, units)),
            g.choice("", g.random(ways, 3 * units)),
        ]
        attributes["input_forget"] = g.choice(0, 0, 1)
    if operator == "GRU":
        attributes["linear_before_reset"] = g.choice(0, 1)
    if g.choice(True, False):
        names = [g.choice(*ACTIVATIONS) for _ in range(ways * FUNCTIONS[operator])]
        attributes["activations"] = names
        for at, key in enumerate(("activation_alpha", "activation_beta")):
            attributes[key] = [it for name in names for it in ACTIVATIONS[name][at]] or None
    return operands, attributes


@pytest.mark.parametrize("operator", GATES)
@pytest.mark.parametrize("seed", range(20))
def test_attributes(server, tmp_path, operator, seed):
    g = Graph(seed)
    x = g.input(g.choice("time", 5), g.choice("n", 1), 3)
    operands, attributes = random_layer(g, operator, 3, g.integers(1, 4))
    y, *last = g.node(operator, x, *operands, outputs=2 + (operator == "LSTM"), **attributes)
    every_step = seed % 2 == 0
    model = g.model(y) if every_step else g.model(*last)
    check_sequences(server, tmp_path, model, time_axis=0, every_step=every_step)


@pytest.mark.parametrize("operator", GATES)
def test_batch_first_layout(server, tmp_path, operator):
    def model(layout):
        g = Graph(3)
        x = g.input("n", "time", 3)
        operands, attributes = random_layer(g, operator, 3, 4)
        x = x if layout else g.Transpose(x, perm=[1, 0, 2])
        return g.model(g.node(operator, x, *operands, layout=layout, **attributes))

    # ONNX Runtime lacks this layout, so it runs the same layer behind a Transpose.
    check_sequences(server, tmp_path, model(1), time_axis=1, every_step=True, reference=model(0))


def test_stacked_layers_on_three_nodes(three_nodes, tmp_path):
    g = Graph(5)
    x = g.Tanh(g.MatMul(g.input("time", 1, 2), g.random(2, 4)))
    for operator in GATES:
        operands, attributes = random_layer(g, operator, 4, 4)
        x = g.Add(x, g.Squeeze(g.node(operator, x, *operands, **attributes), [1]))
    model = g.model(g.Softmax(g.Gemm(g.Reshape(x, [-1, 4]), g.random(4, 3))))
    flags = "--placement", "spread"
    check_sequences(three_nodes, tmp_path, model, *flags, time_axis=0, every_step=True)


def test_samples_that_the_graph_makes_sequences_of_one_step_stay_apart(server, tmp_path):
    g = Graph()
    x = g.Unsqueeze(g.input("batch", 2), [0])
    y = g.LSTM(x, g.random(1, 12, 2), g.random(1, 12, 3), hidden_size=3)
    check_samples(server, tmp_path, g.model(y))


def test_time_may_be_the_last_axis(server, tmp_path):
    g = Graph()
    x = g.Transpose(g.Unsqueeze(g.input("batch", "time"), [2]), perm=[1, 0, 2])
    y = g.LSTM(x, g.random(1, 12, 1), g.random(1, 12, 3), hidden_size=3)
    check_sequences(server, tmp_path, g.model(y), time_axis=1, every_step=True)
    assert "ReduceMean" in refusal(server, tmp_path, g.model(g.ReduceMean(y, [0])))


def test_an_export_that_unrolled_itself_may_have_time_first(server, tmp_path):
    g = Graph()
    x, h = g.input(5, 1, 3), np.zeros((1, 3), np.float32)
    for step in range(5):
        h = g.Tanh(g.Add(g.MatMul(g.Gather(x, step), g.random(3, 3)), h))
    check_samples(server, tmp_path, g.model(h), batch_axis=1)


def test_a_model_exported_for_one_step(server, tmp_path):
    def model(steps):
        g = Graph()
        return g.model(
            g.RNN(g.input(steps, 1, 2), g.random(1, 3, 2), g.random(1, 3, 3), hidden_size=3)
        )

    network, longer = imported(server, tmp_path, model(1)), model(4)
    x = Graph().random(4, 1, 2)
    assert_close(answers(network, x[:, 0]), runtime(longer).run(None, {"x0": x})[0][:, 0, 0])


@pytest.mark.parametrize("operator", GATES)
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
@pytest.mark.parametrize("seed", range(5))
def test_other_directions_are_unrolled(server, tmp_path, operator, direction, seed):
    g = Graph(seed)
    batch_axis, shape = seed % 2, [g.choice(1, 4, 4), 3]
    shape.insert(batch_axis, g.choice("n", 1))
    x = g.Transpose(g.input(*shape), perm=[1 - batch_axis, batch_axis, 2])
    operands, attributes = random_layer(g, operator, 3, g.integers(1, 3), direction)
    outputs = g.node(operator, x, *operands, outputs=2 + (operator == "LSTM"), **attributes)
    check_samples(server, tmp_path, g.model(*outputs), batch_axis=batch_axis)


@pytest.mark.parametrize("batch", [1, 3])
def test_both_directions_in_the_batch_first_layout(three_nodes, tmp_path, batch):
    def model(layout):
        g = Graph()
        x, weights = g.input(batch, 4, 3), [g.random(2, 6, 3), g.random(2, 6, 2)]
        start = np.tile(g.random(2, 1, 2), (1, batch, 1))
        if layout:
            start = start.swapaxes(0, 1)
        else:
            x = g.Transpose(x, perm=[1, 0, 2])
        attributes = {"direction": "bidirectional", "hidden_size": 2, "layout": layout}
        y, h = g.GRU(x, *weights, "", "", start, outputs=2, **attributes)
        if not layout:
            y, h = g.Transpose(y, perm=[2, 0, 1, 3]), g.Transpose(h, perm=[1, 0, 2])
        return g.model(y, h)

    check_samples(three_nodes, tmp_path, model(1), "--placement", "spread", reference=model(0))


def test_a_fixed_batch_is_unrolled(server, tmp_path):
    g = Graph()
    x, zeros = g.input(5, 4, 3), np.zeros((1, 4, 2), np.float32)
    weights = g.random(1, 8, 3), g.random(1, 8, 2)
    y = g.LSTM(x, *weights, "", np.int32([5] * 4), g.input(1, 4, 2), zeros, hidden_size=2)
    model = g.model(g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [5, 4, 2]))
    check_samples(server, tmp_path, model, batch_axis=1)


def test_work_across_steps_is_unrolled_with_a_note(server, tmp_path):
    g = Graph()
    x = g.Transpose(g.Conv(g.input("n", 2, 6), g.random(3, 2, 2), name="conv"), perm=[2, 0, 1])
    weights = g.random(1, 3, 3), g.random(1, 3, 3)
    _, encoded = g.RNN(x, *weights, hidden_size=3, outputs=2)
    model = g.model(g.ReduceMean(g.RNN(x, *weights, "", "", encoded, hidden_size=3), [0]))
    check_samples(server, tmp_path, model)
    notes = try_import(server, tmp_path, model)[0].stderr
    assert "a whole sequence; the steps are unrolled because of node `conv` (Conv)" in notes


@pytest.mark.parametrize("steps", ["time", 4, 1])
def test_initial_states_as_inputs(server, tmp_path, steps):
    g = Graph()
    x, h, c = g.input(steps, "n", 3), g.input(2, "n", 3), g.input(2, "n", 3)
    for layer in range(2):
        starts = [g.Slice(state, [layer], [layer + 1], [0]) for state in (h, c)]
        weights = g.random(1, 12, 3), g.random(1, 12, 3)
        x = g.Squeeze(g.LSTM(x, *weights, "", "", *starts, hidden_size=3), [1])
    check_sequences(server, tmp_path, g.model(x), time_axis=0, every_step=True)


def test_trying_a_dynamic_batch_for_time_takes_little_memory(server, tmp_path):
    def peak_kib():
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss

    g, before = Graph(), peak_kib()
    x = g.input("n", "time", 2)
    zeros = g.ConstantOfShape(g.Concat([1], g.Shape(x, end=1), [100], axis=0))
    weights = g.random(1, 100, 2), g.random(1, 100, 100) / 10
    y = g.RNN(g.Transpose(x, perm=[1, 0, 2]), *weights, "", "", zeros, hidden_size=100)
    check_sequences(server, tmp_path, g.model(y), time_axis=1, every_step=True)
    assert peak_kib() <= max(before, 1_000_000)
