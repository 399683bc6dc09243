import numpy as np
import pytest


@pytest.fixture
def cells(network):
    labels = [*"abcdefghi", "x, y"]
    return network.spawn("cells", "linear", labels=labels, params={"bias": np.arange(10)})


@pytest.mark.parametrize(
    "key",
    [
        3,
        -1,
        np.uint8(2),
        slice(2, 5),
        slice(None, None, -3),
        [7, 1, 2, 3, -1],
        np.arange(10) % 3 > 0,
    ],
    ids=range(7),
)
def test_a_group_slices_as_an_array_does(network, cells, key):
    indices = np.arange(10)
    assert network.read(cells[key], "bias").tolist() == np.ravel(indices[key]).tolist()
    assert network.read(cells[::-1][key], "bias").tolist() == np.ravel(indices[::-1][key]).tolist()


def test_labels_select_and_slice_further(network, cells):
    assert network.read(cells["c"], "bias").tolist() == [2]
    assert network.read(cells["x, y"], "bias").tolist() == [9]
    assert network.read(cells["h", "a", "c"][1:], "bias").tolist() == [0, 2]
    assert network.read(cells[np.array(["b", "a"], object)], "bias").tolist() == [1, 0]


def test_labels_keep_their_indices_when_a_neuron_is_terminated(network, cells):
    network.terminate(cells["b", "i"])
    expected = ["a", "", *"cdefgh", "", "x, y"]
    assert network.labels(cells).tolist() == network.labels("cells").tolist() == expected
    assert network.labels(network.spawn(count=2)).tolist() == ["", ""]
    with pytest.raises(KeyError, match="cells\\[0:2\\]"):
        network.labels(cells[:2])


def test_a_selection_indexes_an_array_of_its_group(cells):
    counts = np.arange(10) * 10
    assert counts[cells[2:8][[3, 0]]].tolist() == [50, 20]
    assert np.isin([1, 5], cells[:3]).tolist() == [True, False]
    with pytest.raises(TypeError, match="network.labels"):
        counts[cells["c"]]


def test_a_selection_stands_for_its_selector(network, cells):
    assert cells[[7, 1, 2, 3]] == "cells[7,1:4]"
    assert {"cells": 1}[network.group("cells")] == 1
    assert [str(cell) for cell in cells[:2]] == ["cells[0]", "cells[1]"]
    unnamed = network.spawn(count=2)
    assert network.read(unnamed[1]).tolist() == [0]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (10, IndexError, "give 0 to 9"),
        (slice(4, 4), IndexError, "empty"),
        ([], IndexError, "empty"),
        ([True], IndexError, "give 10"),
        (1.5, TypeError, "give positions"),
        (["a", "x, y"], ValueError, "select it alone"),
    ],
)
def test_a_bad_key_is_refused(cells, key, error, message):
    with pytest.raises(error, match=message):
        cells[key]
