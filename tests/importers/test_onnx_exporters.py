"""A published model, scikit-learn's exports, and graphs in the style of PyTorch and tf2onnx."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.external_data_helper import convert_model_to_external_data, write_external_data_tensors
from onnx_graphs import (
    Graph,
    answers,
    assert_close,
    check_samples,
    check_sequences,
    groups,
    imported,
    runtime,
    try_import,
)
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PUBLISHED = os.environ.get("NEUROND_PUBLISHED_DATA")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.skipif(not PUBLISHED, reason="NEUROND_PUBLISHED_DATA is not set")
@pytest.mark.parametrize(("cluster", "nodes"), [("server", 1), ("three_nodes", 3)])
def test_mnist(request, tmp_path, cluster, nodes):
    folder = Path(PUBLISHED) / "onnx"
    model = (folder / "mnist-8.onnx").read_bytes()
    network = imported(request.getfixturevalue(cluster), tmp_path, model, "--placement", "spread")
    assert len(network.describe().nodes) == nodes
    assert [count for *_, count in groups(network)] == [784, 6272, 1568, 3136, 256, 10]
    cases = json.loads((folder / "mnist-8.expected.json").read_text())["cases"]
    assert len(cases) == 6
    for row, case in zip(answers(network, [case["input"] for case in cases]), cases):
        assert_close(row, case["output"])


@pytest.mark.parametrize("classes", [[0, 1], [3, 5, 9], ["cat", "dog", "eel"]])
def test_scikit_learn_classifier(server, tmp_path, classes):
    x = Graph().random(30, 4) * 5 + 2
    mlp = MLPClassifier((6, 5), max_iter=20, random_state=0)
    model = to_onnx(make_pipeline(StandardScaler(), mlp).fit(x, np.resize(classes, 30)), x)
    done, network = try_import(server, tmp_path, model)
    assert done.returncode == 0, done.stderr
    assert "the label `output_label` is left out" in done.stderr
    _, scores = runtime(model).run(None, {"X": x})
    assert_close(answers(network, x), [[row[name] for name in classes] for row in scores])


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_scikit_learn_regressor(server, tmp_path, precision):
    x = Graph().random(30, 4).astype(precision)
    mlp = MLPRegressor(hidden_layer_sizes=(6,), activation="tanh", max_iter=20, random_state=0)
    model = to_onnx(mlp.fit(x, x.sum(axis=1)), x)
    network = imported(server, tmp_path, model)
    assert [kind[1:] for kind in groups(network)] == [("linear", 4), ("tanh", 6), ("linear", 1)]
    assert_close(answers(network, x), runtime(model).run(None, {"X": x})[0])


def constant(g, value):
    return g.Constant(value=numpy_helper.from_array(np.asarray(value)))


def batch_size(g, x, axis=0):
    return g.Unsqueeze(g.Gather(g.Shape(x), constant(g, axis), axis=0), constant(g, [0]))


def test_pytorch_style_cnn_is_one_group_for_each_layer(server, tmp_path):
    g = Graph(opset=17)
    x = g.Conv(g.input("batch", 2, 8, 8), g.random(4, 2, 3, 3), pads=[1] * 4, name="/conv1/Conv")
    x = g.BatchNormalization(x, g.random(4), g.random(4), g.random(4), g.positive(4), momentum=0.9)
    x = g.MaxPool(g.Relu(x), kernel_shape=[2, 2], strides=[2, 2], name="/pool/MaxPool")
    x = g.Reshape(x, g.Concat(batch_size(g, x), constant(g, [-1]), axis=0))
    x = g.Tanh(g.Gemm(x, g.random(5, 64) / 9, g.random(5), transB=1, name="/fc1/Gemm"))
    y = g.Softmax(g.Gemm(x, g.random(3, 5), g.random(3), transB=1), axis=1)
    assert groups(check_samples(server, tmp_path, g.model(y))) == [
        ("input", "linear", 128),
        ("conv1_Conv", "relu", 256),
        ("pool_MaxPool", "linear", 64),
        ("fc1_Gemm", "tanh", 5),
        ("output", "softmax", 3),
    ]


def test_keras_style_cnn_with_channels_last(server, tmp_path):
    g = Graph(opset=15)
    x = g.Transpose(g.Mul(g.input("unk__6", 6, 6, 3), 0.5), perm=[0, 3, 1, 2])
    x = g.Transpose(g.Conv(x, g.random(4, 3, 3, 3), name="conv"), perm=[0, 2, 3, 1])
    x = g.Relu(g.Add(g.Mul(x, g.random(4)), g.random(4)))
    x = g.Reshape(x, g.Cast(np.int32([-1, 64]), to=TensorProto.INT64))
    y = g.Sigmoid(g.Add(g.MatMul(x, g.random(64, 2) / 9), g.random(2)))
    network = check_samples(server, tmp_path, g.model(y))
    assert groups(network)[-2:] == [("conv", "relu", 64), ("output", "sigmoid", 2)]


@pytest.mark.parametrize("steps", ["time", 7])
@pytest.mark.parametrize("tail", ["last output", "last state"])
def test_pytorch_style_lstm(server, tmp_path, steps, tail):
    g = Graph(opset=17)
    x = g.input("batch", steps, 4)
    zeros = g.ConstantOfShape(g.Concat([2], batch_size(g, x), [4], axis=0))
    x, states = g.Transpose(x, perm=[1, 0, 2]), []
    for layer in range(2):
        start = g.Slice(zeros, [layer], [layer + 1], [0])
        weights = g.random(1, 16, 4), g.random(1, 16, 4), g.random(1, 32)
        y, h, _ = g.LSTM(x, *weights, "", start, start, hidden_size=4, outputs=3, name=f"l{layer}")
        x = g.Squeeze(y, constant(g, [1]))
        states.append(h)
    if tail == "last output":
        last = g.Gather(g.Transpose(x, perm=[1, 0, 2]), constant(g, -1), axis=1)
    else:
        last = g.Gather(g.Concat(*states, axis=0), constant(g, -1), axis=0)
    model = g.model(g.Gemm(last, g.random(2, 4), g.random(2), transB=1))
    network = check_sequences(server, tmp_path, model, time_axis=1)
    roles = [name.removeprefix("l0.") for name, *_ in groups(network) if name.startswith("l0.")]
    assert roles == ["i", "f", "g", "kept", "added", "c", "o", "squashed", "h"]


def test_keras_style_gru(server, tmp_path):
    g = Graph(opset=15)
    x = g.input("unk__1", "time", 3)
    batch = g.Slice(g.Cast(g.Shape(x), to=TensorProto.INT32), [0], [1], [0])
    shape = g.Cast(g.Concat(batch, np.int32([4]), axis=0), to=TensorProto.INT64)
    start = g.Unsqueeze(g.Expand(0.0, shape), [0])
    x = g.Transpose(x, perm=[1, 0, 2])
    lengths = g.Cast(g.Expand(g.Slice(g.Shape(x), [0], [1]), [1]), to=TensorProto.INT32)
    weights = g.random(1, 12, 3), g.random(1, 12, 4), g.random(1, 24)
    y = g.GRU(x, *weights, lengths, start, hidden_size=4, linear_before_reset=1)
    last = g.Squeeze(g.Slice(g.Squeeze(y, [1]), [-1], [2**31 - 1], [0]), [0])
    check_sequences(server, tmp_path, g.model(g.MatMul(last, g.random(4, 2))), time_axis=1)


def test_any_node_name_gives_a_distinct_group(server, tmp_path):
    g = Graph()
    x = g.input(1, 2)
    for name in ["input", "a/b", "a:b", "[,]", "é" * 200]:
        x = g.Tanh(x, name=name)
    network = check_samples(server, tmp_path, g.model(g.Sin(x)))
    names = [name for name, *_ in groups(network)]
    assert names == ["input", "input_2", "a_b", "a_b_2", "node", "é" * 56, "output"]


@pytest.mark.parametrize("in_one_file", [True, False])
def test_weights_beside_the_model(server, tmp_path, in_one_file):
    g = Graph(1)
    hidden = g.Tanh(g.Gemm(g.input(1, 6), g.random(6, 9), g.random(9)))
    model = g.model(g.MatMul(hidden, g.random(9, 3)))
    row = np.linspace(-1, 1, 6, dtype=np.float32)[None]
    (expected,) = runtime(model).run(None, {model.graph.input[0].name: row})
    convert_model_to_external_data(model, in_one_file, "weights.data", size_threshold=0)
    model = write_external_data_tensors(model, str(tmp_path))
    assert not any(tensor.raw_data for tensor in model.graph.initializer)
    assert_close(answers(imported(server, tmp_path, model), row), expected)
