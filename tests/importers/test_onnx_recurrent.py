"""RNN, GRU and LSTM, one time step to a row."""

import pytest
from onnx_graphs import Graph, answers, assert_close, check_sequences, imported, runtime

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
    "Affine": ([0.3], [0.1]),
}


def random_layer(g, operator, features, units):
    """The operands after X, and the attributes."""
    rows = GATES[operator] * units
    operands = [g.random(1, rows, features) / 2, g.random(1, rows, units) / 2]
    operands += [g.choice("", g.random(1, 2 * rows)), "", g.choice("", g.random(1, 1, units))]
    attributes = {"hidden_size": units, **g.choice({}, {}, {"clip": 0.8, "direction": "forward"})}
    if operator == "LSTM":
        operands += [g.choice("", g.random(1, 1, units)), g.choice("", g.random(1, 3 * units))]
        attributes["input_forget"] = g.choice(0, 0, 1)
    if operator == "GRU":
        attributes["linear_before_reset"] = g.choice(0, 1)
    if g.choice(True, False):
        names = [g.choice(*ACTIVATIONS) for _ in range(FUNCTIONS[operator])]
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


def test_a_model_exported_for_one_step(server, tmp_path):
    def model(steps):
        g = Graph()
        return g.model(
            g.RNN(g.input(steps, 1, 2), g.random(1, 3, 2), g.random(1, 3, 3), hidden_size=3)
        )

    network, longer = imported(server, tmp_path, model(1)), model(4)
    x = Graph().random(4, 1, 2)
    assert_close(answers(network, x[:, 0]), runtime(longer).run(None, {"x0": x})[0][:, 0, 0])
