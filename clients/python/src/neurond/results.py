"""Outputs and synapses, as arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurond._wire import get_array
from neurond.selection import Selection, Selector
from neurond.v1 import neuron_pb2

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Outputs:
    """An array of shape (rows, neurons) for each selector read, by position or by selector."""

    selectors: list[str]
    arrays: list[Floats]
    start_ms: float
    time_ms: float

    def __getitem__(self, key: int | Selector) -> Floats:
        if not isinstance(key, str | Selection):
            return self.arrays[key]
        if str(key) not in self.selectors:
            raise KeyError(f"`{key}` is not among {self.selectors}; add it to `read`")
        return self.arrays[self.selectors.index(str(key))]

    def __contains__(self, selector: object) -> bool:
        return str(selector) in self.selectors

    def __iter__(self) -> Iterator[Floats]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


def join_outputs(replies: Sequence[Any], rows: int) -> Outputs:
    """Joins the replies to successive rows of a Pass or Stimulate."""
    arrays = [
        np.concatenate([get_array(part, "values") for part in parts]).reshape(rows, -1)
        for parts in zip(*(reply.outputs for reply in replies), strict=True)
    ]
    names = [output.neurons for output in replies[0].outputs]
    return Outputs(names, arrays, replies[0].start_ms, replies[-1].time_ms)


def join_updates(replies: Sequence[neuron_pb2.UpdateResponse]) -> neuron_pb2.UpdateResponse:
    """Joins the replies to Updates of different neurons and synapses."""
    return neuron_pb2.UpdateResponse(
        neurons=sum(reply.neurons for reply in replies),
        synapses=sum(reply.synapses for reply in replies),
        time_ms=replies[-1].time_ms,
    )


@dataclass(frozen=True, eq=False)
class Synapses:
    """Columns with an entry for each synapse. Sources and targets are selectors."""

    sources: list[str]
    targets: list[str]
    weights: Floats
    delays_ms: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.weights)


def join_synapses(pages: Iterable[neuron_pb2.ListSynapsesResponse]) -> Synapses:
    sources: list[str] = []
    targets: list[str] = []
    weights, delays = [], []
    for page in pages:
        synapses = list(page.synapses)
        sources += map(attrgetter("source"), synapses)
        targets += map(attrgetter("target"), synapses)
        weights.append(np.fromiter(map(attrgetter("weight"), synapses), np.float32))
        delays.append(np.fromiter(map(attrgetter("delay_ms"), synapses), np.float64))
    return Synapses(sources, targets, np.concatenate(weights), np.concatenate(delays))
