"""Builds ONNX graphs, imports them, and compares the result with ONNX Runtime's."""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

TOLERANCE = 1e-4
_numbers = itertools.count()


class Graph:
    """`graph.Relu(x)` adds a node and gives its output. Arrays and lists become initializers."""

    def __init__(self, seed=0, opset=20, prefix=""):
        self.rng = np.random.default_rng(seed)
        self.opset, self.prefix = opset, prefix
        self.inputs, self.nodes, self.initializers = [], [], []

    def input(self, *shape, kind=TensorProto.FLOAT):
        name = f"{self.prefix}x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def random(self, *shape):
        return self.rng.uniform(-1, 1, shape).astype(np.float32)

    def positive(self, *shape):
        return self.rng.uniform(0.5, 2, shape).astype(np.float32)

    def integers(self, low, high, count=None):
        return np.asarray(self.rng.integers(low, high + 1, count)).tolist()

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def _operand(self, value):
        if isinstance(value, str):
            return value
        name = f"{self.prefix}w{len(self.initializers)}"
        array = np.asarray(np.float32(value) if isinstance(value, float) else value)
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def node(self, operator, *operands, outputs=1, **attributes):
        names = [f"{self.prefix}t{len(self.nodes)}_{at}" for at in range(outputs)]
        operands = [self._operand(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, operands, names, **attributes))
        return names[0] if outputs == 1 else names

    def __getattr__(self, operator):
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *operands, **attributes: self.node(operator, *operands, **attributes)

    def body(self):
        """A graph for a Loop, whose names differ from this one's."""
        return Graph(len(self.nodes), prefix="body_")

    def graph(self, *outputs):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "test", self.inputs, outputs, self.initializers)

    def model(self, *outputs):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 1)]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=10)

    def shape(self, tensor):
        model = self.model(tensor)
        return runtime(model).run(None, random_inputs(model, self.rng))[0].shape


def runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def random_inputs(model, rng, steps=1):
    """An axis named `time` gets `steps`, and any other dynamic axis 1."""

    def draw(given):
        dims = given.type.tensor_type.shape.dim
        shape = [dim.dim_value or (steps if dim.dim_param == "time" else 1) for dim in dims]
        return rng.normal(0, 2, shape).astype(np.float32)

    return {given.name: draw(given) for given in model.graph.input}


def try_import(server, folder, model, *flags):
    """Gives the finished command and the network, which exists only if it succeeded."""
    name = f"onnx{next(_numbers)}"
    path = folder / f"{name}.onnx"
    path.write_bytes(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model)
    return server.cli("import", path, "--network", name, *flags), server.client.network(name)


def imported(server, folder, model, *flags):
    done, network = try_import(server, folder, model, *flags)
    assert done.returncode == 0, done.stderr
    return network


def refusal(server, folder, model):
    done, network = try_import(server, folder, model)
    assert done.returncode == 1, done.stderr
    assert network.name not in [it.network for it in server.client.networks()]
    return done.stderr


def check_damage_never_crashes(server, folder, g, *outputs):
    """Changes small numbers, which are mostly axes, sizes and lengths."""
    intact, codes = g.model(*outputs).SerializeToString(), set()
    for _ in range(60):
        damaged = bytearray(intact)
        damaged[g.choice(*(at for at, byte in enumerate(intact) if byte < 5))] = g.integers(0, 6)
        done, _ = try_import(server, folder, bytes(damaged))
        assert "panicked" not in done.stderr
        codes.add(done.returncode)
    assert codes == {0, 1}


def answers(network, rows):
    return network.pass_values("input", np.asarray(rows), read="output")[0]


def assert_close(actual, expected):
    """Relative to the largest output, since a sum that cancels has no relative accuracy."""
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE * np.abs(expected).max())


def flat(tensors):
    return np.concatenate([tensor.ravel() for tensor in tensors])


def samples(tensors, batch, axis):
    if batch == 1:
        return [flat(tensors)]
    return [flat(parts) for parts in zip(*(np.split(it, batch, axis) for it in tensors))]


def check_samples(server, folder, model, *flags, batch_axis=0, reference=None):
    """The first input's size along `batch_axis` is the number of samples in each run."""
    network, session = imported(server, folder, model, *flags), runtime(reference or model)
    rng = np.random.default_rng(1)
    rows, expected = [], []
    for _ in range(3):
        given = random_inputs(model, rng)
        batch = next(iter(given.values())).shape[batch_axis]
        rows += samples(given.values(), batch, batch_axis)
        expected += samples(session.run(None, given), batch, batch_axis)
    assert_close(answers(network, rows), expected)
    return network


def check_sequences(server, folder, model, *flags, time_axis, every_step=False, reference=None):
    """Compares the last row, or with `every_step` all of them, before and after a Reset."""
    network, session = imported(server, folder, model, *flags), runtime(reference or model)
    rng = np.random.default_rng(1)
    for steps in (6, 3):
        sequence = random_inputs(model, rng, steps)
        x, *states = sequence.values()
        x = x.reshape(x.shape[time_axis], -1)
        # Only the first row's initial states count.
        states = [np.outer(np.arange(1, len(x) + 1), state) for state in states]
        rows = answers(network, np.hstack([x, *states]))
        expected = flat(session.run(None, sequence))
        assert_close(rows.ravel() if every_step else rows[-1], expected)
        network.reset()
    return network


def groups(network):
    return [(group.name, group.model, group.count) for group in network.describe().groups]
