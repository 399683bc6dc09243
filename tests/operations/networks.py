"""Networks whose every bit counts, and the means to compare them."""

import neurond
import numpy as np
from neurond.distributions import uniform


def learner(client: neurond.Client, name: str) -> neurond.Network:
    """Stopped in mid-run, with random drive, spikes in flight and plastic synapses."""
    network = client.create_network(name, dt_ms=0.1, seed=7)
    params = {"V_m": uniform(-70, -55), "I_e": uniform(380, 600)}
    cells = network.spawn("cells", "iaf_psc_exp", 100, params=params)
    wiring = {"weight": 20, "delay_ms": uniform(1, 5), "stdp": {"w_max": 50}}
    network.connect(cells, cells, probability=0.2, **wiring)
    network.run(50)
    return network


def future(network: neurond.Network) -> list[bytes]:
    """The bits of the next 50 ms: every spike, and then every potential and weight."""
    spikes = network.run(50, record="cells").spikes["cells"]
    assert len(spikes) > 100
    state = [network.read("cells", "V_m"), network.synapses().weights]
    return [array.tobytes() for array in [spikes.indices, spikes.times_ms, *state]]


def heavy(client: neurond.Client, name: str) -> neurond.Network:
    """Its saved file takes more than one part of an upload."""
    network = client.create_network(name)
    inputs, sums = network.spawn("x", "linear", 1500), network.spawn("y", "linear", 1500)
    weights = np.random.default_rng(1).normal(size=(1500, 1500)).astype(np.float32)
    network.connect(inputs, sums, weight=weights)
    return network


def response(network: neurond.Network) -> bytes:
    """Depends on every weight of a heavy network."""
    return network.pass_values("x", np.linspace(1, 2, 1500))["y"].tobytes()
