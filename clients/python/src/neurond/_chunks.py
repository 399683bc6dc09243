"""Cuts transfers that are too large for one message into several."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import grpc
import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurond._messages import (
    Fields,
    build,
    is_listed,
    one_or_each,
    parameter_fields,
    spike_time_fields,
)
from neurond.errors import ServerError
from neurond.results import Floats
from neurond.selection import Selection, Selector, Selectors
from neurond.v1.neuron_pb2 import Distribution
from neurond.v1.training_pb2 import TrainRequest

Pairs = tuple[ArrayLike, ArrayLike]
# Gives the neurons that a selector names, or raises ValueError or KeyError.
Resolve = Callable[[Any], Selection]
_FLOAT_BYTES = 4
_DOUBLE_BYTES = 8
_PAIR_BYTES = 10


def spans(count: int, bytes_each: int, chunk_bytes: int) -> list[slice]:
    """Slices of `count` items that each fit a chunk, or hold one item. There is at least one."""
    step = max(1, chunk_bytes // max(1, bytes_each))
    return [slice(start, start + step) for start in range(0, max(1, count), step)]


@dataclass(frozen=True)
class Wiring:
    """The synapses that a Connect, Update or Disconnect names, and their values."""

    source: Selector | None
    target: Selector | None
    pairs: Any = None
    weight: Any = None
    delay_ms: Any = None
    one_to_one: bool = False

    def fields(self) -> Fields:
        pairs = self.pairs and {"sources": self.pairs[0], "targets": self.pairs[1]}
        values = {**one_or_each("weight", self.weight), **one_or_each("delay_ms", self.delay_ms)}
        return {"source": self.source, "target": self.target, "pairs": pairs, **values}

    def chunks(self, chunk_bytes: int, resolve: Resolve) -> list["Wiring"]:
        """Cuts listed pairs anywhere, and a matrix between its targets."""
        given = {"weight": self.weight, "delay_ms": self.delay_ms}
        lists = {name: np.asarray(values) for name, values in given.items() if is_listed(values)}
        if self.pairs is not None:
            return self._pair_chunks(lists, chunk_bytes)
        if not self.one_to_one:
            self._check_matrices(lists, resolve)
        size = _DOUBLE_BYTES * sum(values.size for values in lists.values())
        dimensions = 1 if self.one_to_one else 2
        if size <= chunk_bytes or any(values.ndim != dimensions for values in lists.values()):
            return [self]
        target = resolve(self.target)
        _check_lengths(lists, len(target), "target")
        ends = {"target": target}
        if self.one_to_one:
            ends["source"] = resolve(self.source)
            _check_lengths(lists, len(ends["source"]), "source")
        return [
            self._part(lists, span, **{end: neurons[span] for end, neurons in ends.items()})
            for span in self._spans(len(target), size // len(target), chunk_bytes)
        ]

    def _pair_chunks(self, lists: dict[str, NDArray[Any]], chunk_bytes: int) -> list["Wiring"]:
        if len(self.pairs) != 2 or any(np.ndim(side) != 1 for side in self.pairs):
            raise ValueError("pairs is not two lists; give (source positions, target positions)")
        sources, targets = map(np.asarray, self.pairs)
        _check_lengths({"pairs[1]": targets, **lists}, len(sources), "pair")
        bytes_each = _PAIR_BYTES + _DOUBLE_BYTES * len(lists)
        return [
            self._part(lists, span, pairs=(sources[span], targets[span]))
            for span in self._spans(len(sources), bytes_each, chunk_bytes)
        ]

    def _part(self, lists: dict[str, NDArray[Any]], span: slice, **ends: Any) -> "Wiring":
        changes: dict[str, Any] = {name: values[span] for name, values in lists.items()}
        return replace(self, **changes, **ends)

    def _spans(self, count: int, bytes_each: int, chunk_bytes: int) -> list[slice]:
        parts = spans(count, bytes_each, chunk_bytes)
        kind = self.weight.WhichOneof("kind") if isinstance(self.weight, Distribution) else None
        if len(parts) > 1 and kind in ("glorot", "he"):
            raise ValueError(
                f"{kind} weights depend on the size of a Connect, and this one takes several "
                "messages; give `normal` or `uniform` weights"
            )
        return parts

    def _check_matrices(self, lists: dict[str, NDArray[Any]], resolve: Resolve) -> None:
        """The server sees only a flat list, so it would take a transposed matrix."""
        for name, values in lists.items():
            if _is_oblong(values):
                ends = (_if_known(resolve, end) for end in (self.target, self.source))
                shape = tuple(len(end or ()) for end in ends)
                if values.shape == shape[::-1]:
                    raise ValueError(
                        f"{name} has the shape {values.shape}; give (targets, sources), {shape}"
                    )


@dataclass(frozen=True)
class Changes:
    """The neurons that an Update names, and what it sets on them."""

    neurons: Any
    params: Mapping[str, Any]
    weights: Any
    spike_times: Mapping[int, ArrayLike] | None
    silenced: bool | None

    def fields(self) -> Fields:
        plain = {"neurons": self.neurons, "weights": self.weights, "silenced": self.silenced}
        return {**plain, **parameter_fields(self.params), **spike_time_fields(self.spike_times)}

    def chunks(self, chunk_bytes: int, resolve: Resolve) -> list["Changes"]:
        """Cuts between neurons, so that each one's parameters are checked and set together."""
        lists = {name: np.ravel(each) for name, each in self.params.items() if is_listed(each)}
        size = _DOUBLE_BYTES * sum(values.size for values in lists.values())
        matrix = {}
        if np.ndim(self.weights) == 2 and len(self.weights) > 1:
            matrix["weights"] = np.asarray(self.weights, np.float32)
            self._check_matrix(matrix["weights"], resolve)
        matrix_size = sum(values.nbytes for values in matrix.values())
        size += matrix_size
        # Spike times name their neurons by position in the whole selection.
        if size <= chunk_bytes or self.spike_times:
            return [self]
        must_cut = matrix_size > chunk_bytes
        neurons = resolve(self.neurons) if must_cut else _if_known(resolve, self.neurons)
        if neurons is None:
            return [self]
        _check_lengths({**lists, **matrix}, len(neurons), "neuron")
        return [
            replace(
                self,
                neurons=neurons[span],
                params={**self.params, **{name: values[span] for name, values in lists.items()}},
                weights=matrix["weights"][span] if matrix else self.weights,
            )
            for span in spans(len(neurons), size // len(neurons), chunk_bytes)
        ]

    def _check_matrix(self, matrix: NDArray[Any], resolve: Resolve) -> None:
        # A single column may be one neuron's weights, which all then share.
        if _is_oblong(matrix) and matrix.shape[1] > 1:
            neurons = _if_known(resolve, self.neurons)
            if neurons is not None and matrix.shape[1] == len(neurons):
                raise ValueError(
                    f"weights has the shape {matrix.shape}; "
                    f"give (neurons, inputs), with {len(neurons)} rows"
                )


def update_parts(
    changes: Changes, wiring: Wiring, plastic: bool | None, chunk_bytes: int, resolve: Resolve
) -> list[Fields]:
    """The Updates that change each neuron and each synapse once."""
    neurons = [part.fields() for part in changes.chunks(chunk_bytes, resolve)]
    synapses = [
        {**part.fields(), "plastic": plastic} for part in wiring.chunks(chunk_bytes, resolve)
    ]
    if len(neurons) == 1:
        return [{**neurons[0], **synapses[0]}, *synapses[1:]]
    # A full chunk of each would not fit one message, and an Update of nothing is refused.
    return neurons + [part for part in synapses if any(each is not None for each in part.values())]


def read_in_parts(
    read: Callable[[Selectors], list[Floats]], neurons: Selectors, resolve: Resolve
) -> list[Floats]:
    """Halves a Read until its replies fit, since only the server knows how wide they are."""
    asked = [neurons] if isinstance(neurons, Selector) else list(neurons)
    try:
        return read(asked)
    except ServerError as error:
        if error.code != grpc.StatusCode.RESOURCE_EXHAUSTED:
            raise
        whole = asked if len(asked) != 1 else _if_known(resolve, asked[0])
        if whole is None or len(whole) < 2:
            raise
    middle = len(whole) // 2
    halves = (whole[:middle], whole[middle:])
    return [values for half in halves for values in read_in_parts(read, half, resolve)]


def _if_known(resolve: Resolve, neurons: Any) -> Selection | None:
    """None for a selector that only the server can count, or must refuse."""
    try:
        return resolve(neurons)
    except (KeyError, ValueError):
        return None


def _is_oblong(values: NDArray[Any]) -> bool:
    return values.ndim == 2 and values.shape[0] != values.shape[1]


def _check_lengths(lists: dict[str, NDArray[Any]], count: int, what: str) -> None:
    for name, values in lists.items():
        if len(values) != count:
            raise ValueError(f"{name} has {len(values)} entries; give {count}, one for each {what}")


def train_messages(
    settings: TrainRequest, samples: list[NDArray[np.float32]], chunk_bytes: int
) -> Iterator[TrainRequest]:
    """The settings, then the values and targets, then those for validation."""
    yield settings
    # Row counts add up over the messages, and the first has given them all.
    rows = 0 if settings.HasField("rows") else None
    for at, array in enumerate(samples):
        flat = array.ravel()
        for span in spans(len(flat), _FLOAT_BYTES, chunk_bytes):
            part = {"targets" if at % 2 else "values": flat[span]}
            yield build(TrainRequest, {"rows": rows, **(part if at < 2 else {"validation": part})})
