"""Recurrent layers as Keras writes them: a Loop that counts steps and gathers each in turn."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_graphs import (
    Graph,
    check_damage_never_crashes,
    check_samples,
    check_sequences,
    groups,
    refusal,
)

UNITS = 4


def simple_cell(b, x, states, weights):
    return [b.Tanh(b.Add(b.MatMul(x, weights[0]), b.MatMul(states[0], weights[1])))]


def gated_cell(b, x, states, weights):
    (h,) = states
    gate = b.Sigmoid(b.Add(b.MatMul(x, b.random(3, UNITS)), b.Gemm(h, weights[1], 0.5)))
    (new,) = simple_cell(b, x, [b.Mul(gate, h)], weights)
    return [b.Add(b.Mul(gate, h), b.Mul(b.Sub(1.0, gate), new))]


def shifting_cell(b, x, states, weights):
    """The second state is the first one, a step late."""
    return [*simple_cell(b, x, [b.Sub(*states)], weights), b.Identity(states[0])]


def layer(g, x, cell=simple_cell, start=0.0, index=lambda b, at: at, bound=None, stride=1):
    """Takes [batch, time, 3]. Gives the states, as [time, batch, units], and the last of them."""
    shape = g.Cast(g.Shape(x), to=TensorProto.INT32)
    steps, x = g.Gather(shape, 1), g.Transpose(x, perm=[1, 0, 2])
    if isinstance(start, float):
        size = g.Concat(g.Slice(shape, [0], [1]), np.int32([UNITS]), axis=0)
        start = g.Expand(start, g.Cast(size, to=TensorProto.INT64))
    starts = [start] * (2 if cell is shifting_cell else 1)
    limit = g.Cast(steps, to=TensorProto.FLOAT)

    b = g.body()
    trip, _ = b.input(kind=TensorProto.INT64), b.input(kind=TensorProto.BOOL)
    at = b.input(kind=TensorProto.INT32)
    states = [b.input("n", UNITS) for _ in starts]
    weights = [b.input(3, UNITS), b.input(UNITS, UNITS)]
    after = cell(b, b.Gather(x, index(b, at)), states, weights)
    counted = b.Add(at, np.int32(stride))
    tests = [b.Less(b.Cast(it, to=TensorProto.FLOAT), bound or limit) for it in (trip, counted)]
    kept = [weights[0], b.Identity(weights[1])]
    body = b.graph(b.And(*tests), counted, *after, *kept, b.Identity(after[-1]))

    trips, begins = g.Cast(steps, to=TensorProto.INT64), g.Less(0.0, limit)
    carried = [np.int32(0), *starts, g.random(3, UNITS), g.random(UNITS, UNITS)]
    results = g.Loop(trips, g.And(begins, begins), *carried, body=body, outputs=len(carried) + 1)
    return results[-1], results[1]


def dense_on_each_step(g, y):
    y = g.Transpose(y, perm=[1, 0, 2])
    shape = g.Concat(g.Gather(g.Shape(y), [0, 1]), [3], axis=0)
    return g.Reshape(g.MatMul(g.Reshape(y, [-1, UNITS]), g.random(UNITS, 3)), shape)


@pytest.mark.parametrize("cell", [simple_cell, gated_cell, shifting_cell])
@pytest.mark.parametrize(("steps", "start"), [("time", 0.0), (UNITS, 0.3)])
def test_a_loop_streams(server, tmp_path, cell, steps, start):
    g = Graph()
    y, _ = layer(g, g.input("n", steps, 3), cell, start)
    y, _ = layer(g, dense_on_each_step(g, y), cell, start)
    check_sequences(server, tmp_path, g.model(y), time_axis=1, every_step=True)


def test_a_simple_layer_is_one_group(three_nodes, tmp_path):
    g = Graph()
    _, last = layer(g, g.input("n", "time", 3))
    model = g.model(g.MatMul(last, g.random(UNITS, 2)))
    network = check_sequences(three_nodes, tmp_path, model, "--placement", "spread", time_axis=1)
    assert [model for _, model, _ in groups(network)] == ["linear", "tanh", "linear"]


def test_a_state_given_as_an_input(server, tmp_path):
    g = Graph()
    y, _ = layer(g, g.input("n", "time", 3), start=g.input("n", UNITS))
    check_sequences(server, tmp_path, g.model(y), time_axis=1, every_step=True)


def reading_the_last_step(g, x):
    last = g.Gather(x, -1, axis=1)
    return layer(g, x, lambda b, step, *rest: simple_cell(b, b.Add(step, last), *rest))


IRREGULAR = [
    reading_the_last_step,
    lambda g, x: layer(g, x, bound=2.0),
    lambda g, x: layer(g, x, stride=0),
    lambda g, x: layer(g, x, index=lambda b, at: b.Sub(np.int32(-1), at)),
]


@pytest.mark.parametrize("make", IRREGULAR)
def test_any_other_loop_needs_a_fixed_length(server, tmp_path, make):
    def model(steps):
        g = Graph()
        return g.model(*make(g, g.input("n", steps, 3)))

    check_samples(server, tmp_path, model(5))
    message = refusal(server, tmp_path, model("time"))
    assert "(Loop): " in message and "export with a fixed length" in message


@pytest.mark.parametrize("batch", ["n", 5])
def test_a_backward_layer(server, tmp_path, batch):
    g = Graph()
    x = g.input(batch, 5, 3)
    lengths = g.Expand([5], g.Shape(x, end=1))
    y, _ = layer(g, g.ReverseSequence(x, lengths, batch_axis=0, time_axis=1), gated_cell)
    check_samples(server, tmp_path, g.model(dense_on_each_step(g, y)))


def test_a_fault_in_the_body_names_both_nodes(server, tmp_path):
    g = Graph()
    y, _ = layer(g, g.input("n", 5, 3), lambda b, x, states, _: [b.Cos(states[0], name="inner")])
    g.nodes[-1].name = "outer"
    assert "node `outer` (Loop): node `inner` (Cos): " in refusal(server, tmp_path, g.model(y))


def test_damaged_loops_never_crash(server, tmp_path):
    g = Graph()
    check_damage_never_crashes(server, tmp_path, g, *layer(g, g.input("n", 2, 3)))


def test_a_loop_without_end(server, tmp_path):
    g = Graph()
    b = g.body()
    b.input(kind=TensorProto.INT64)
    body = b.graph(b.input(kind=TensorProto.BOOL), b.input(1, 2))
    body.initializer.add(name="unused", raw_data=bytes(100_000))
    model = g.model(g.Loop("", True, g.input(1, 2), body=body))
    assert "use a smaller model" in refusal(server, tmp_path, model)


def test_graphs_nested_without_end(server, tmp_path):
    def field(number, content):
        size = len(content)
        length = [size & 127 | 128, size >> 7 & 127 | 128, size >> 14]
        return bytes([number << 3 | 2, *length]) + content

    graph = b""
    for _ in range(10_000):
        graph = field(1, field(5, field(6, graph)))
    assert "not an ONNX model" in refusal(server, tmp_path, field(7, graph))
