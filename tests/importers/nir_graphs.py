"""NIR graphs for tests: making them, importing them, and simulating them in NumPy."""

import itertools
from collections import defaultdict

import nir
import numpy as np

DT = 1e-4
_numbers = itertools.count()


def graph(nodes, edges):
    # The package's own check refuses grouped convolutions and kernels that are not square.
    return nir.NIRGraph(nodes, list(edges), type_check=False)


def port(*shape):
    return nir.Input(np.array(shape))


def exit_port(*shape):
    return nir.Output(np.array(shape))


def chain(shape, **nodes):
    """The nodes in a row, between `input` and `output`, which takes whatever shape arrives."""
    nodes = {"input": port(*shape), **nodes, "output": exit_port(1)}
    return graph(nodes, itertools.pairwise(nodes))


def written(folder, model, **options):
    path = folder / f"nir{next(_numbers)}.nir"
    nir.write(path, model, **options)
    return path


def try_import(server, path, *flags):
    """Gives the finished command and the network, which exists only if it succeeded."""
    name = f"nir{next(_numbers)}"
    return server.cli("import", path, "--network", name, *flags), server.client.network(name)


def imported(server, path, *flags):
    done, network = try_import(server, path, *flags)
    assert done.returncode == 0, done.stderr
    return network


def answers(network, rows, read="output"):
    rows = np.asarray(rows)
    return network.pass_values("input", rows.reshape(len(rows), -1), read=read)[0]


def groups(network):
    return [(group.name, group.model) for group in network.describe().groups]


def assert_same(got, expected):
    assert np.ptp(expected, axis=0).any(), "the reference is constant, and so shows nothing"
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def correlate(x, kernel, stride, padding, dilation, groups):
    axes = kernel.ndim - 2
    stride, dilation = np.broadcast_to(stride, axes), np.broadcast_to(dilation, axes)
    spans = (np.array(kernel.shape[2:]) - 1) * dilation + 1
    if not isinstance(padding, str):
        pads = [(size, size) for size in np.broadcast_to(padding, axes)]
    else:
        pads = [((span - 1) // 2, span // 2) if padding == "same" else (0, 0) for span in spans]
    padded = np.pad(x, [(0, 0), *pads])
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, range(1, axes + 1))
    windows = windows[:, *(slice(None, None, step) for step in (*stride, *dilation))]
    summed = (range(1, axes + 2), [0, *range(axes + 1, 2 * axes + 1)])
    parts = zip(np.split(kernel, groups), np.split(windows, groups), strict=True)
    return np.concatenate([np.tensordot(part, seen, summed) for part, seen in parts])


class Simulation:
    """A flat graph, by NIR's equations in `float64`.

    The edges in `late` carry the step before.
    """

    def __init__(self, model, dt=DT, late=(), subtract=False):
        self.model, self.dt, self.late, self.subtract = model, dt, set(late), subtract
        self.potentials, self.currents, self.pasts = {}, {}, defaultdict(list)
        self.now = {}

    def run(self, read=("output",), **inputs):
        rows = []
        for values in zip(*inputs.values(), strict=True):
            self.before = self.now
            self.now = {name: np.asarray(value, np.float64) for name, value in zip(inputs, values)}
            for name in self.model.nodes:
                self.value(name)
            rows.append(np.concatenate([self.now[name].ravel() for name in read]))
        return np.array(rows)

    def value(self, name):
        if name not in self.now:
            node, edges = self.model.nodes[name], [it for it in self.model.edges if it[1] == name]
            x = sum(
                self.before.get(edge[0], 0.0) if edge in self.late else self.value(edge[0])
                for edge in edges
            )
            self.now[name] = np.asarray(self.apply(name, node, x), np.float64)
        return self.now[name]

    def apply(self, name, node, x):
        match node:
            case nir.Output():
                return x
            case nir.Flatten():
                return x.reshape(node.output_type["output"])
            case nir.Scale():
                return x * node.scale
            case nir.Linear() | nir.Affine():
                x = np.broadcast_to(x, node.input_type["input"])
                return np.einsum("...ij,...j->...i", node.weight, x) + getattr(node, "bias", 0)
            case nir.Conv1d() | nir.Conv2d():
                y = correlate(x, node.weight, node.stride, node.padding, node.dilation, node.groups)
                return (y.T + node.bias).T
            case nir.SumPool2d() | nir.AvgPool2d():
                kernel = np.ones((len(x), 1, *node.kernel_size))
                y = correlate(x, kernel, node.stride, node.padding, 1, len(x))
                return y / kernel[0].size if isinstance(node, nir.AvgPool2d) else y
            case nir.Threshold():
                return x > node.threshold
            case nir.Delay():
                past = self.pasts[name]
                past.insert(0, np.broadcast_to(x, node.delay.shape))
                steps = np.rint(node.delay / self.dt).astype(int)
                return [past[ago][at] if ago < len(past) else 0 for at, ago in enumerate(steps)]
        return self.integrate(name, node, x)

    def integrate(self, name, node, x):
        v = self.potentials.get(name, np.asarray(getattr(node, "v_leak", 0), np.float64))
        if hasattr(node, "tau_syn"):
            current = self.currents.get(name, 0.0)
            x = self.currents[name] = current + (node.w_in * x - current) * self.dt / node.tau_syn
        if hasattr(node, "v_leak"):
            tau = node.tau if hasattr(node, "tau") else node.tau_mem
            v = v + (node.v_leak - v + node.r * x) * self.dt / tau
        else:
            v = v + node.r * x * self.dt
        self.potentials[name] = v
        if not hasattr(node, "v_threshold"):
            return v
        fired = v > node.v_threshold
        after = v - node.v_threshold if self.subtract else node.v_reset
        self.potentials[name] = np.where(fired, after, v)
        return fired


class Maker:
    """Nodes whose parameters are random, and differ from neuron to neuron."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high, shape):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def rows(self, *shape):
        return self.between(-1, 2, (40, *shape))

    def affine(self, rows, columns):
        return nir.Affine(self.between(-1, 1.5, (rows, columns)), self.between(-0.3, 0.6, rows))

    def elementwise(self, kind, *shape):
        def some(low, high):
            return self.between(low, high, shape)

        rate = {"r": some(1000, 6000)}
        leak = {"r": some(0.5, 3), "v_leak": some(-0.2, 0.2)}
        plain = {**leak, "tau": some(2e-4, 8e-4)}
        cuba = {**leak, "tau_mem": some(2e-4, 8e-4), "tau_syn": some(1e-4, 5e-4)}
        cuba["w_in"] = some(1, 2)
        firing = {"v_threshold": some(0.3, 0.9), "v_reset": some(-0.3, 0.2)}
        parameters = {
            "Scale": {"scale": some(-2, 2)},
            "Delay": {"delay": self.rng.integers(0, 5, shape) * DT},
            "Threshold": {"threshold": some(0, 1)},
            "I": rate,
            "LI": plain,
            "CubaLI": cuba,
            "IF": rate | firing,
            "LIF": plain | firing,
            "CubaLIF": cuba | firing,
        }
        return getattr(nir, kind)(**parameters[kind])
