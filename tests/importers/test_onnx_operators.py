"""Seeded random graphs over the operators that have no state."""

import math

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx_graphs import Graph, answers, assert_close, check_samples, groups, imported

PLAIN = [
    "Abs",
    "Erf",
    "Exp",
    "Gelu",
    "HardSwish",
    "Mish",
    "Neg",
    "Relu",
    "Sigmoid",
    "Sin",
    "Softplus",
    "Softsign",
    "Tanh",
]
ACTIVATIONS = [
    *((name, {}) for name in [*PLAIN, "Elu", "HardSigmoid", "LeakyRelu", "Selu", "Swish"]),
    ("Celu", {}),
    ("Celu", {"alpha": 0.4}),
    ("ThresholdedRelu", {}),
    ("ThresholdedRelu", {"alpha": -0.4}),
    ("Elu", {"alpha": 0.4}),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": 0.3, "beta": 0.2}),
    ("LeakyRelu", {"alpha": 0.3}),
    ("Selu", {"alpha": 1.2, "gamma": 0.7}),
    ("Swish", {"alpha": 1.7}),
]


@pytest.mark.parametrize(("name", "attributes"), ACTIVATIONS)
def test_activation(server, tmp_path, name, attributes):
    g = Graph(opset=24 if name == "Swish" else 22)
    y = g.node(name, g.MatMul(g.input("n", 3), g.random(3, 20)), **attributes)
    check_samples(server, tmp_path, g.model(y))


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("Erf", math.erf),
        ("ThresholdedRelu", lambda x: x * (x > 1)),
        # tf2onnx leaves these two in its exports, though ONNX lacks them.
        ("Erfc", math.erfc),
        ("Expm1", math.expm1),
    ],
)
def test_composed_function_at_its_edges(server, tmp_path, name, function):
    g, x = Graph(), [0.0, 1e-42, -1e-39, -1e-20 / math.sqrt(2), 1e-9, 0.5, 1.0, 1.5, -4.0, -1e30]
    network = imported(server, tmp_path, g.model(g.node(name, g.input(1, len(x)))))
    assert_close(answers(network, [x]), [list(map(function, x))])


@pytest.mark.parametrize("slopes", [[2.5], [-0.5], [0.1, -1, 3], [[0.2], [0.7]]])
def test_p_relu(server, tmp_path, slopes):
    g = Graph()
    check_samples(server, tmp_path, g.model(g.PRelu(g.input("n", 2, 3), np.float32(slopes))))


BOUNDS = [(0.0, 6.0), (-1.5, 1.5), (0.0, ""), ("", 0.5), (-0.3, 1e30), (0.2, 0.9), (1.0, -1.0)]
BOUNDS += [(-1e35, 1e35)]


@pytest.mark.parametrize(
    ("bounds", "opset"), [((0.0, 6.0), 10), (("", 0.5), 10), *((it, 13) for it in BOUNDS)]
)
def test_clip(server, tmp_path, bounds, opset):
    g = Graph(opset=opset)
    x = g.Mul(g.input("n", 30), 3.0)
    named = {name: bound for name, bound in zip(("min", "max"), bounds) if bound != ""}
    check_samples(
        server, tmp_path, g.model(g.Clip(x, *bounds) if opset > 10 else g.Clip(x, **named))
    )


def window(g, rank):
    kernel = g.integers(1, 3, rank)
    attributes = {"kernel_shape": kernel}
    padding = g.choice("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    if padding == "NOTSET":
        attributes["pads"] = [g.integers(0, size - 1) for size in kernel * 2]
    else:
        attributes["auto_pad"] = padding
    # ONNX Runtime supports neither dilations nor gaps between windows under SAME.
    if padding.startswith("SAME"):
        attributes["strides"] = [g.integers(1, size) for size in kernel]
    else:
        attributes["strides"] = g.integers(1, 3, rank)
        attributes["dilations"] = g.integers(1, 2, rank)
    return attributes


def image(g, channels):
    rank = g.integers(1, 2)
    return g.input("n", channels, *g.integers(5, 9, rank)), rank


def conv(g):
    groups, each = g.integers(1, 3), g.integers(1, 2)
    x, rank = image(g, groups * each)
    attributes, channels = window(g, rank), groups * g.integers(1, 3)
    kernel = g.random(channels, each, *attributes["kernel_shape"])
    if g.choice(True, False):
        del attributes["kernel_shape"]
    return g.Conv(x, kernel, *g.choice([], [g.random(channels)]), group=groups, **attributes)


def pool(g, operator, **attributes):
    x, rank = image(g, g.integers(1, 3))
    attributes |= window(g, rank)
    if "pads" in attributes:
        attributes["ceil_mode"] = g.choice(0, 1, 1)
    return g.node(operator, x, **attributes)


def max_pool(g):
    return pool(g, "MaxPool")


def average_pool(g):
    return pool(g, "AveragePool", count_include_pad=g.integers(0, 1))


def gemm(g):
    rows, inner, columns = g.integers(1, 4, 3)
    flip_a, flip_b = g.integers(0, 1, 2)
    a = g.Reshape(g.input("n", rows * inner), [inner, rows] if flip_a else [rows, inner])
    b = g.random(columns, inner) if flip_b else g.random(inner, columns)
    c = g.choice([], [g.random(columns)], [g.random(rows, 1)], [g.random(rows, columns)], [0.5])
    scales = g.choice({}, {"alpha": 0.7, "beta": -1.3})
    return g.Gemm(a, b, *c, transA=flip_a, transB=flip_b, **scales)


def softmax(g):
    g.opset = g.choice(11, 13)
    axis = g.choice({}, {"axis": g.integers(1, 3)}, {"axis": g.integers(-3, -1)})
    x = g.Mul(g.input("n", 2, 3, 4), g.choice(1.0, 30.0))
    return g.node(g.choice("Softmax", "LogSoftmax"), x, **axis)


def reduction(g):
    g.opset = g.choice(11, 18)
    x, operator = g.input("n", 2, 3, 4), g.choice("ReduceMean", "ReduceSum", "ReduceMax")
    axes, keep = g.choice([2, 3], [1], [-1, 1], None), g.integers(0, 1)
    if g.opset == 11:
        return g.node(operator, x, axes=axes, keepdims=keep)
    if axes:
        return g.node(operator, x, axes, keepdims=keep)
    return g.node(operator, x, keepdims=keep, noop_with_empty_axes=g.integers(0, 1))


def slicing(g):
    x = g.input("n", 4, 5)
    forward = g.choice((1, 2**63 - 1, 1), (-4, -1, 2), (-99, 3, 1))
    backward = g.choice((-1, -(2**63), -1), (99, 0, -2), (2, -99, -1))
    starts, ends, steps = map(list, zip(forward, backward))
    return g.Slice(x, starts, ends, g.choice([1, 2], [-1, 1]), steps)


def padding(g):
    g.opset = g.choice(10, 19, 19, 19)
    x, mode = g.input("n", 2, 5, 6), g.choice("constant", "reflect", "edge")
    if g.opset == 10:
        return g.Pad(x, pads=[0, 0, *g.integers(0, 2, 2)] * 2, mode=mode, value=0.7)
    mode, value = g.choice(mode, mode, "wrap"), g.choice("", -1.5)
    return g.Pad(x, g.integers(-1, 2, 4), value, g.choice([2, 3], [-1, 2]), mode=mode)


@pytest.mark.parametrize(
    ("make", "seed"),
    [(make, seed) for make in (conv, max_pool, average_pool, padding) for seed in range(24)]
    + [(make, seed) for make in (gemm, softmax, reduction, slicing) for seed in range(12)],
)
def test_attributes(server, tmp_path, make, seed):
    g = Graph(seed)
    y = make(g)
    check_samples(server, tmp_path, g.model(y))


def broadcastable(g, shape):
    return [g.choice(size, 1) for size in shape[g.integers(0, len(shape)) :]]


def next_layer(g, x):
    """Any layer that fits a tensor of the shape [1, channels, rows, columns]."""
    shape = g.shape(x)
    channels, axis = shape[1], g.integers(1, 3)
    constant = g.positive(*broadcastable(g, shape))
    norm = [g.random(channels), g.random(channels), g.random(channels), g.positive(channels)]
    return g.choice(
        lambda: g.node(g.choice("Add", "Sub", "Mul", "Div", "Min"), x, constant),
        lambda: g.node(g.choice("Add", "Sub", "Mul"), constant, x),
        lambda: g.node(g.choice("Add", "Sub", "Mul", "Max", "Min"), x, g.Sin(g.Neg(x))),
        lambda: g.Sum(x, x, g.MatMul(x, g.random(shape[3], shape[3]))),
        lambda: g.Mul(x, g.Sigmoid(g.node(g.choice("GlobalAveragePool", "GlobalMaxPool"), x))),
        lambda: g.BatchNormalization(x, *norm, epsilon=0.01),
        lambda: g.Conv(x, g.random(3, channels, 2, 2), g.random(3), pads=[1, 0, 0, 1]),
        lambda: g.AveragePool(x, kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
        lambda: g.MatMul(x, g.random(shape[3], 3)),
        lambda: g.node(g.choice("Tanh", "LeakyRelu", "Softsign"), x),
        lambda: g.Pow(g.Tanh(x), g.choice(2.0, 3.0)),
        lambda: g.Softmax(x, axis=axis),
        lambda: g.Transpose(x, perm=[0, *g.rng.permutation([1, 2, 3]).tolist()]),
        lambda: g.Concat(g.Tanh(x), x, g.random(*shape), axis=axis),
        lambda: g.Gather(x, g.integers(-shape[axis], shape[axis] - 1, 4), axis=axis),
        lambda: g.Reshape(x, [0, -1, shape[1], 1]),
    )()


def chain(seed):
    g = Graph(seed)
    tensors = [g.input("n", 2, 3, 4)]
    for _ in range(7):
        tensors.append(next_layer(g, tensors[-1]))
    return g.model(tensors[-1], *g.choice([], [g.choice(*tensors[1:-1])]))


@pytest.mark.parametrize("seed", range(50))
def test_chain_of_layers(server, tmp_path, seed):
    check_samples(server, tmp_path, chain(seed))


@pytest.mark.parametrize("seed", range(50, 55))
def test_chain_on_three_nodes(three_nodes, tmp_path, seed):
    check_samples(three_nodes, tmp_path, chain(seed), "--placement", "spread")


def test_shape_operators_with_operands(server, tmp_path):
    g = Graph()
    x, extra = g.input("n", 2, 6), g.input("n", 1, 1)
    half = g.Div(g.Add(g.Shape(x, start=-1), g.Constant(value_ints=[1])), [2])
    batch = g.Unsqueeze(g.Gather(g.Shape(x, end=2), g.Constant(value_int=0)), [0])
    shape = g.Concat(batch, g.Cast(g.Constant(value_floats=[4.7]), to=7), half, axis=0)
    one = numpy_helper.from_array(np.float32([1.5]))
    y = g.Add(g.Reshape(x, shape, allowzero=1), g.ConstantOfShape(shape, value=one))
    left, right = g.Split(y, [1, 3], axis=1, outputs=2)
    halves = g.Split(g.Flatten(right, axis=-2), axis=1, num_outputs=2, outputs=2)
    outputs = [
        g.Mul(g.Squeeze(left, [1]), g.Constant(value_float=2.0)),
        g.Transpose(g.Squeeze(g.Unsqueeze(right, [-1, 1]))),
        *reversed(halves),
        g.MatMul(g.Expand(g.Dropout(g.Identity(extra), 0.5), [2, 3]), g.random(3)),
        g.Gather(g.Cast(x, to=TensorProto.FLOAT), [[0, 5], [2, 2]], axis=2),
    ]
    check_samples(server, tmp_path, g.model(*outputs))


def test_shape_operators_with_attributes(server, tmp_path):
    g = Graph(opset=9)
    x = g.Slice(g.input(1, 3, 6), starts=[1], ends=[1000], axes=[1])
    parts = g.Split(x, axis=2, split=[2, 4], outputs=2) + g.Split(x, axis=1, outputs=2)
    y = g.Unsqueeze(g.Squeeze(g.Dropout(parts[3], ratio=0.3), axes=[1]), axes=[2])
    check_samples(server, tmp_path, g.model(g.Transpose(y), *parts))


def test_gemm_adds_a_computed_operand(server, tmp_path):
    g = Graph()
    x = g.input("n", 3)
    y = g.Gemm(x, g.random(3, 3), g.Tanh(x), alpha=0.7, beta=-1.3)
    check_samples(server, tmp_path, g.model(y))


def test_tile(server, tmp_path):
    g = Graph()
    check_samples(server, tmp_path, g.model(g.Tile(g.input("n", 2, 1, 3), [1, 2, 3, 1])))


@pytest.mark.parametrize("batch", [2, 32])
def test_a_fixed_batch_is_one_sample_to_a_row(server, tmp_path, batch):
    g = Graph()
    x, extra = g.input(batch, 2, 4, 4), g.input(batch, 1)
    x = g.Conv(g.Pad(x, [0, 0, 1, 1] * 2), g.random(2, 2, 3, 3))
    x = g.Softmax(g.MatMul(g.Reshape(x, [batch * 8, 4]), g.random(4, 2)))
    x = g.Concat(g.Reshape(x, [batch, -1]), g.Expand(extra, [batch, 2]), axis=1)
    y = g.Gemm(x, g.random(18, 3), np.tile(g.random(3), (batch, 1)))
    assert groups(check_samples(server, tmp_path, g.model(y)))[0] == ("input", "linear", 33)


def test_merging_a_long_chain_is_bounded(server, tmp_path):
    g = Graph()
    x = g.MatMul(g.input("n", 3), g.random(3, 3))
    for _ in range(250):
        x = g.Mul(x, 1.01)
    assert len(groups(check_samples(server, tmp_path, g.model(x)))) == 4


def test_a_matrix_larger_than_a_message(server, tmp_path):
    g = Graph()
    y = g.Gemm(g.input("n", 3000), g.random(2900, 3000), g.random(2900), transB=1)
    check_samples(server, tmp_path, g.model(y)).delete()
