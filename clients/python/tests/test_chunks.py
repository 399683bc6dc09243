"""A transfer in many messages gives the same network as one in a single message."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import neurond

RANDOM = np.random.default_rng(0)
MATRIX, ROWS = RANDOM.normal(size=(2, 30, 30))
PAIRS = np.nonzero(MATRIX > 0)
WEIGHTS = MATRIX[PAIRS]


def matrix(network, x, y):
    return network.connect(x, "y", weight=MATRIX, delay_ms=np.full(MATRIX.shape, 0.2))


def pairs(network, x, y):
    return network.connect("x[0:30]", y, pairs=PAIRS, weight=WEIGHTS)


def one_to_one(network, x, y):
    return network.connect(x[::-1], y, one_to_one=True, weight=MATRIX[0])


def updates(network, x, y):
    network.connect(x, y)
    whole = network.update(y[:4], params={"bias": 1}, source=x, target=y, weight=MATRIX)
    listed = network.update(source=x, target=y, pairs=PAIRS, weight=WEIGHTS * 2)
    cut = network.disconnect(x, y, pairs=np.nonzero(MATRIX < -1))
    return whole.neurons, whole.synapses, listed.synapses, cut


def external_weights(network, x, y):
    z = network.spawn("z", "linear", weights=MATRIX)
    first = network.stimulate(z, ROWS)[z].tolist()
    changed = network.update(z, weights=ROWS, params={"bias": 1}).neurons
    return first, changed, network.stimulate(z, ROWS)[z].tolist()


def training(network, x, y):
    network.connect(x, y, weight=neurond.glorot())
    return network.train(x, y, ROWS, MATRIX, epochs=2, validation=(MATRIX[:9], ROWS[:9]))


@pytest.mark.parametrize("edit", [matrix, pairs, one_to_one, updates, external_weights, training])
def test_chunks_change_no_result(network, chunked, edit):
    results = []
    for each in (network, chunked):
        x, y = each.spawn("x", "linear", 30), each.spawn("y", "linear", 30)
        results.append((edit(each, x, y), each.pass_values(x, ROWS, read=y)[y].tolist()))
    assert results[0] == results[1]


def test_what_cannot_be_cut_is_refused_whole(chunked):
    x, y = chunked.spawn("x", "linear", 30), chunked.spawn("y", "linear", 30)
    with pytest.raises(ValueError, match="cannot be cut"):
        chunked.connect(x, "y[0:30]", weight=MATRIX)
    with pytest.raises(ValueError, match="glorot weights depend"):
        chunked.connect(x, y, pairs=PAIRS, weight=neurond.glorot())
    assert chunked.describe().synapses == 0


def test_rows_whose_reply_is_too_large_are_split(network):
    x, y = network.spawn("x", "linear"), network.spawn("y", "linear", 10_000)
    network.connect(x, y, weight=1)
    rows = np.arange(1601, dtype=np.float32)[:, None]  # 16,010,000 values in reply
    outputs = network.pass_values(x, rows)[y]
    assert outputs.shape == (1601, 10_000)
    assert_array_equal(outputs[:, -1:], rows)


def test_listings_go_past_one_page(network):
    x, y = network.spawn("x", "linear", 400), network.spawn("y", "linear", 300)
    weights = np.arange(120_000).reshape(300, 400)
    network.connect(x, y, weight=weights)
    assert_array_equal(network.synapses().weights, weights.T.ravel())
