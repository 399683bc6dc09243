"""Exports networks through the binary, and grows random ones to export."""

import itertools

import neurond
import numpy as np

_numbers = itertools.count()


def fresh(server, **settings):
    name = f"exported{next(_numbers)}"
    return server.client.create_network(name, placement="spread", ephemeral=True, **settings)


def export(server, network, file, *flags):
    done = server.cli("export", file, "--network", network.name, *flags)
    assert done.returncode == 0, done.stderr
    return file


def refusal(server, network, file, *flags):
    before = sorted(file.parent.iterdir())
    done = server.cli("export", file, "--network", network.name, *flags)
    assert done.returncode == 1, done.stdout
    assert sorted(file.parent.iterdir()) == before
    return done.stderr


def loaded(server, command, file, *flags):
    """The network that `run` or `import` makes of a file."""
    name = f"loaded{next(_numbers)}"
    done = server.cli(command, file, "--network", name, *flags)
    assert done.returncode == 0, done.stderr
    return server.client.network(name)


def synapses(network):
    found = network.synapses()
    return list(zip(found.sources, found.targets, found.weights, found.delays_ms, strict=True))


def pick(rng, options):
    return options[rng.integers(len(options))]


def some(rng, group):
    """A third or more of a group, shuffled, with the neuron 0, which no test terminates."""
    count = rng.integers(len(group) // 3, len(group))
    return group[rng.permutation([0, *rng.permutation(np.arange(1, len(group)))[:count]])]


def random_pairs(rng, source, target, count):
    return rng.integers(len(source), size=count), rng.integers(len(target), size=count)


def random_rule(rng, source, target):
    """The ends and the rule of a Connect between two groups of 18."""
    image = {"input_shape": [3, 3], "kernel_shape": [2], "padding": [1, 0, 0, 1]}
    whole = [
        {},
        {"one_to_one": True},
        {"convolution": image},
        {"convolution": {**image, "groups": 2}},
        {"convolution": {"input_shape": [9], "kernel_shape": [3], "padding": [2], "dilation": [2]}},
    ]
    if rng.random() < 0.5:
        return source, target, pick(rng, whole)
    source, target = some(rng, source), some(rng, target)
    rules = [{}, {"probability": 0.4}, {"in_degree": 4}, {"total": 40}]
    return source, target, pick(rng, [*rules, {"pairs": random_pairs(rng, source, target, 50)}])


def random_edit(rng, network, source, target):
    kind = rng.integers(6)
    if kind == 0:
        network.disconnect(some(rng, source), some(rng, target))
    elif kind == 1:
        network.disconnect(source, target, pairs=random_pairs(rng, source, target, 60))
    elif kind == 2:
        network.update(source=source, target=target, weight=neurond.uniform(0, 1))
    elif kind == 3:
        network.update(
            target[[0, int(rng.integers(1, len(target)))]], silenced=bool(rng.integers(3))
        )
    elif kind == 4:
        network.terminate(target[rng.permutation(np.arange(1, len(target)))[:2]])
    else:
        network.disconnect(source[0:6], target)
