"""Cuts transfers that are too large for one message into several."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurond._messages import Fields, build, is_listed, one_or_each
from neurond.selection import Selection, Selector
from neurond.v1.neuron_pb2 import Distribution
from neurond.v1.training_pb2 import TrainRequest

Pairs = tuple[ArrayLike, ArrayLike]
FLOAT_BYTES = 4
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

    def chunks(self, chunk_bytes: int, resolve: Callable[[Any], Selection]) -> list["Wiring"]:
        """Cuts listed pairs anywhere, and a matrix between its targets."""
        given = {"weight": self.weight, "delay_ms": self.delay_ms}
        lists = {name: np.asarray(values) for name, values in given.items() if is_listed(values)}
        if self.pairs is not None:
            return self._pair_chunks(lists, chunk_bytes)
        if not self.one_to_one:
            self._check_matrices(lists)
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

    def _check_matrices(self, lists: dict[str, NDArray[Any]]) -> None:
        """The server sees only a flat list, so it would take a transposed matrix."""
        if isinstance(self.source, Selection) and isinstance(self.target, Selection):
            shape = (len(self.target), len(self.source))
            for name, values in lists.items():
                if values.ndim == 2 and values.shape != shape and values.shape == shape[::-1]:
                    raise ValueError(
                        f"{name} has the shape {values.shape}; give (targets, sources), {shape}"
                    )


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
        for span in spans(len(flat), FLOAT_BYTES, chunk_bytes):
            part = {"targets" if at % 2 else "values": flat[span]}
            yield build(TrainRequest, {"rows": rows, **(part if at < 2 else {"validation": part})})
