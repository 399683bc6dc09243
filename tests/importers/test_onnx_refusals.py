"""What cannot be imported is named, and leaves nothing behind."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_graphs import Graph, check_damage_never_crashes, refusal


def image(g):
    return g.input("n", 2, 4, 4)


def rnn(g, *rest, shape=("time", 1, 2), **attributes):
    return g.RNN(g.input(*shape), g.random(1, 3, 2), g.random(1, 3, 3), *rest, **attributes)


def by_length(g):
    y = rnn(g)
    return g.Div(y, g.Cast(g.Shape(y, end=1), to=TensorProto.FLOAT))


def against_last(g):
    y = rnn(g)
    return g.Add(y, g.Gather(y, [-1]))


# In each graph the last node is at fault.
NODES = [
    (lambda g: g.Celu(image(g), alpha=-1.0), "use one above 0"),
    (lambda g: g.Pad(image(g), [0, 1]), "`pads`"),
    (lambda g: g.Pad(image(g), [0, 0, 0, -2, 0, 0, 0, -2], mode="edge"), "`pads`"),
    (lambda g: g.Pad(image(g), [0] * 7 + [-(2**63)]), "not a possible size"),
    (lambda g: g.Pad(image(g), [0] * 8, mode="mirror"), "`mode` `mirror`"),
    (lambda g: g.Tile(image(g), [1, 1, 2**30, 1]), "use a smaller model"),
    (lambda g: g.Less(image(g), 0.0), "must be constant"),
    (lambda g: g.ReduceMean(g.input(4, 2), [0]), "across the samples"),
    (lambda g: g.Gather(g.input(4, 2), -1), "across the samples"),
    (lambda g: g.Add(g.input(4, 2), g.random(4, 2)), "across the samples"),
    (lambda g: g.Reshape(g.input(4, 2), [2, 4]), "across the samples"),
    (lambda g: g.Cos(image(g)), "not supported; export the model with only"),
    (lambda g: g.Relu(image(g), domain="com.example"), "domain `com.example`"),
    (lambda g: g.Relu(image(g), slope=2), "attribute `slope`"),
    (lambda g: g.LeakyRelu(image(g), alpha=2), "attribute `alpha`"),
    (lambda g: g.Gelu(image(g), approximate="fast"), "use none or tanh"),
    (lambda g: g.Div(1.0, image(g)), "divide only by constants"),
    (lambda g: g.Pow(image(g), 0.5), "use 2 or 3"),
    (lambda g: g.MatMul(image(g), "x0"), "not a constant matrix"),
    (lambda g: g.MatMul(image(g), g.random(5, 2)), "do not fit"),
    (lambda g: g.Mul(image(g), float("nan")), "not finite"),
    (lambda g: g.Cast(image(g), to=TensorProto.INT64), "keep to float32"),
    (lambda g: g.Add(image(g), np.float16(1)), "data type 10"),
    (lambda g: g.Dropout(image(g), 0.5, True), "evaluation mode"),
    (lambda g: g.BatchNormalization(image(g), training_mode=1), "evaluation mode"),
    (lambda g: g.Conv(g.input(1, 1, 2, 2, 2), g.random(1, 1, 1, 1, 1)), "3 spatial axes"),
    (lambda g: g.Conv(image(g), g.random(1, 2, 1, 1), auto_pad="SAME"), "`auto_pad` `SAME`"),
    (lambda g: g.Conv(image(g), g.random(1, 2, 1, 1), strides=[0, 1]), "`strides`"),
    (lambda g: g.MaxPool(image(g), kernel_shape=[1, 1], pads=[1] * 4), "only padding"),
    (lambda g: g.Relu(g.MaxPool(image(g), kernel_shape=[1, 1], outputs=2)[1]), "indices"),
    (lambda g: g.Gather(g.random(4, 4), g.ArgMax(image(g))), "ArgMax"),
    (lambda g: g.Expand(g.input(1, 1), [2**30, 2**30]), "use a smaller model"),
    (lambda g: g.Relu(g.Expand(g.input(1, 1), [1, 4_000_001])), "4000001 neurons"),
    (lambda g: rnn(g, direction="bidirectional"), "use a forward layer"),
    (lambda g: rnn(g, direction="reverse"), "use a forward layer"),
    (lambda g: rnn(g, activations=["Cos"]), "`Cos`"),
    (lambda g: rnn(g, "", np.int32([2])), "`sequence_lens`"),
    (lambda g: rnn(g, "", "", g.Gather(rnn(g), -1)), "initial state is computed"),
    (lambda g: rnn(g, shape=("time", 4, 2)), "batch is fixed at 4"),
    (lambda g: g.Gather(rnn(g), 0), "across time steps"),
    (lambda g: g.Slice(rnn(g), [1], [2**31], [0]), "across time steps"),
    (lambda g: g.Softmax(rnn(g), axis=0), "across time steps"),
    (lambda g: g.ReduceMean(rnn(g), [0]), "across time steps"),
    (lambda g: g.Reshape(rnn(g), [3, -1]), "across time steps"),
    (lambda g: g.Add(rnn(g), g.random(5, 1, 1, 3)), "across time steps"),
    (lambda g: g.Pad(rnn(g), [1] + [0] * 7), "across time steps"),
    (lambda g: g.Cos(rnn(g, shape=(5, 4, 2))), "the steps are unrolled because of node"),
    (against_last, "across time steps"),
    (by_length, "length of the sequence"),
]


@pytest.mark.parametrize(("make", "cause"), NODES, ids=[cause for _, cause in NODES])
def test_node(server, tmp_path, make, cause):
    g = Graph()
    y = make(g)
    g.nodes[-1].name = "culprit"
    message = refusal(server, tmp_path, g.model(y))
    assert f"node `culprit` ({g.nodes[-1].op_type}): " in message
    assert cause in message


@pytest.mark.parametrize(
    ("shape", "kind", "cause"),
    [
        (("n", "width"), TensorProto.FLOAT, "axis 1 is dynamic"),
        ((1, 3), TensorProto.INT64, "it is not a tensor of floats"),
        ((1, 2**30, 2**30, 2**30), TensorProto.FLOAT, "the import would handle over"),
    ],
)
def test_input(server, tmp_path, shape, kind, cause):
    g = Graph()
    model = g.model(g.Relu(g.input(*shape, kind=kind)))
    assert f"input `x0`: {cause}" in refusal(server, tmp_path, model)


def test_an_input_that_is_no_sequence(server, tmp_path):
    g = Graph()
    model = g.model(rnn(g), g.Relu(g.input(2, 1, 3)))
    assert "input `x1`: it lacks the first input's time axis" in refusal(server, tmp_path, model)


def test_inputs_with_different_batches(server, tmp_path):
    g = Graph()
    model = g.model(g.Add(g.input("n", 3), g.input(8, 3)))
    assert "input `x1`: its batch is fixed at 8" in refusal(server, tmp_path, model)


def dense(opset=20):
    g = Graph(opset=opset)
    return g.model(g.MatMul(g.input(1, 2), g.random(2, 2), name="fc"))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({}, "names no file"),
        ({"location": "missing.data"}, "put it beside the model"),
        ({"location": "../outside.data"}, "no file within the model's folder"),
        ({"location": "link.data"}, "no file within the model's folder"),
        ({"location": "inside.data", "offset": "4", "length": "16"}, "cut short"),
        ({"location": "inside.data", "offset": "17"}, "cut short"),
        ({"location": "inside.data", "length": "-1"}, "is no number"),
    ],
)
def test_faulty_external_data(server, tmp_path, entries, cause):
    folder = tmp_path / "model"
    folder.mkdir()
    for path in [tmp_path / "outside.data", folder / "inside.data"]:
        path.write_bytes(bytes(16))
    (folder / "link.data").symlink_to(tmp_path / "outside.data")
    model = dense()
    model.graph.initializer[0].data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        model.graph.initializer[0].external_data.add(key=key, value=value)
    message = refusal(server, folder, model)
    assert "tensor `w0`" in message and cause in message


def test_old_opset(server, tmp_path):
    assert "opset 6 is too old" in refusal(server, tmp_path, dense(6))


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", dense().SerializeToString()[:40]])
def test_not_a_model(server, tmp_path, content):
    assert "not an ONNX model" in refusal(server, tmp_path, content)


def test_a_small_file_that_would_decode_to_a_huge_one(server, tmp_path):
    empty_opset = b"\x42\x00"
    assert "over 2000000 nodes" in refusal(server, tmp_path, empty_opset * 2_000_001)


def test_damaged_files_never_crash(server, tmp_path):
    g = Graph()
    x = g.Conv(image(g), g.random(2, 1, 1, 1), group=2, strides=[1, 2], pads=[0, 1, 1, 0])
    x = g.AveragePool(g.Transpose(x, perm=[0, 1, 3, 2]), kernel_shape=[2, 2], ceil_mode=1)
    x = g.Concat(*g.Split(g.Slice(x, [0], [2], [3]), axis=1, outputs=2), axis=2)
    check_damage_never_crashes(server, tmp_path, g, g.Softmax(g.Flatten(x), axis=1))
