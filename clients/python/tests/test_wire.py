"""The packed fields against protobuf's own element-by-element access."""

import numpy as np
import pytest

from neurond._wire import get_array, put_array
from neurond.v1.network_pb2 import Samples, Spikes

EVERY_WIDTH = [0, *(2**bits - less for bits in (7, 14, 21, 28) for less in (1, 0)), 2**32 - 1]


@pytest.mark.parametrize(
    ("kind", "others", "field", "values"),
    [
        (Spikes, {"group": "g" * 200, "times_ms": [1]}, "indices", EVERY_WIDTH),
        (Spikes, {"indices": [300]}, "times_ms", [0.1, -1e300]),
        (Samples, {"times_ms": [2], "offset": 5}, "values", [0.5, -3] * 100),
        (Samples, {"offset": 500}, "values", []),
        (Spikes, {}, "indices", []),
    ],
)
def test_arrays_match_protobufs_own_encoding(kind, others, field, values):
    expected, message = kind(**others, **{field: values}), kind(**others)
    put_array(message, field, np.array(values))
    assert message == expected
    array = get_array(expected, field)
    assert array.tolist() == values
    assert array.flags.writeable
