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


def parameters(network, x, y):
    network.connect(x, y)
    by_name = network.update("y", params={"bias": MATRIX[0]}, source=x, target=y, weight=ROWS)
    uncut = network.update("x[0:30]", params={"bias": MATRIX[1]})
    return by_name.neurons, by_name.synapses, uncut.neurons, network.read([x, y], "bias").tolist()


def external_and_synaptic_weights(network, x, y):
    z = network.spawn("z", "linear", 30, weights=MATRIX[0])
    network.connect(x, y)
    changed = network.update(z, weights=ROWS, source=x, target=y, weight=MATRIX)
    each = network.read(z, "weights").tolist()
    network.update(z, weights=MATRIX[:1], params={"bias": ROWS[0]})
    return changed.neurons, changed.synapses, each, network.read(z, "weights").tolist()


def training(network, x, y):
    network.connect(x, y, weight=neurond.glorot())
    return network.train(x, y, ROWS, MATRIX, epochs=2, validation=(MATRIX[:9], ROWS[:9]))


EDITS = [matrix, pairs, one_to_one, updates, external_weights, training]


@pytest.mark.parametrize("edit", [*EDITS, parameters, external_and_synaptic_weights])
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


def test_parameters_past_a_chunk_go_in_several_calls(chunked):
    cells, stub, sent = chunked.spawn("cells", "linear", 60), chunked._transport.neurons, []
    update = stub.Update
    stub.Update = lambda request, **options: sent.append(request) or update(request, **options)
    assert chunked.update(cells, params={"bias": np.arange(60)}).neurons == 60
    assert [request.neurons[0] for request in sent] == [cells[:25], cells[25:50], cells[50:]]


def test_weights_too_many_for_one_message_go_there_and_back(network):
    weights = np.arange(4001 * 4000, dtype=np.float32).reshape(4001, 4000)
    cells = network.spawn("cells", "linear", weights=weights)
    assert (cells.info.inputs, len(cells.info.weights)) == (4000, 0)
    assert_array_equal(network.read("cells", "weights"), weights.ravel())
    with pytest.raises(neurond.ServerError, match="RESOURCE_EXHAUSTED"):
        network.read("cells[0:4001]", "weights")


def test_listings_go_past_one_page(network):
    x, y = network.spawn("x", "linear", 400), network.spawn("y", "linear", 300)
    weights = np.arange(120_000).reshape(300, 400)
    network.connect(x, y, weight=weights)
    assert_array_equal(network.synapses().weights, weights.T.ravel())
