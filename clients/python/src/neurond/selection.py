"""Neurons as objects that slice, and the selectors that name them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neurond.v1 import neuron_pb2

Key = int | np.integer | slice | str | Sequence[int] | Sequence[str] | NDArray[Any]


class Selection:
    """Some neurons of one group, in order. It prints as its selector, and equals it."""

    def __init__(self, group: str, members: range | NDArray[Any]) -> None:
        if len(members) == 0:
            raise IndexError(f"the selection from `{group}` is empty; select a neuron or more")
        self.group = group
        self._members = members  # indices, or labels

    @cached_property
    def selector(self) -> str:
        members = self._members
        if isinstance(members, range) and members.step == 1:
            return f"{self.group}[{_span(members.start, members.stop)}]"
        members = np.asarray(members)
        if members.dtype.kind == "U":
            return f"{self.group}/{','.join(members.tolist())}"
        breaks = np.flatnonzero(np.diff(members) != 1)
        starts, stops = members[np.r_[0, breaks + 1]], members[np.r_[breaks, -1]] + 1
        return f"{self.group}[{','.join(map(_span, starts.tolist(), stops.tolist()))}]"

    def __getitem__(self, key: Key) -> "Selection":
        """Selects as NumPy does: by position, slice, list of positions or mask."""
        if isinstance(key, slice):
            return Selection(self.group, self._members[key])
        keys = np.atleast_1d(key)
        if keys.size == 0:
            return self[:0]
        if keys.ndim == 1 and _are_labels(keys):
            return self._labelled(keys.astype(str))
        if keys.ndim != 1 or keys.dtype.kind not in "iub":
            raise TypeError(f"{key!r} selects nothing; give positions, a slice, a mask or labels")
        if keys.dtype.kind == "b":
            if len(keys) != len(self):
                raise IndexError(f"the mask has {len(keys)} entries; give {len(self)}")
            return self[np.flatnonzero(keys)]
        if keys.min() < -len(self) or keys.max() >= len(self):
            raise IndexError(f"a position is outside `{self}`; give 0 to {len(self) - 1}")
        positions, members = keys.astype(np.int64) % len(self), self._members
        if isinstance(members, range):
            return Selection(self.group, members.start + members.step * positions)
        return Selection(self.group, members[positions])

    def _labelled(self, labels: NDArray[np.str_]) -> "Selection":
        raise TypeError(f"`{self}` is part of a group; select labels from the whole group")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The indices in the group, so that `counts[exc[:100]]` picks from an array of the group."""
        members = np.array(self._members)
        if members.dtype.kind == "U":
            raise TypeError(
                f"only the server knows the indices of `{self}`; "
                "compare with `network.labels(group)` instead"
            )
        return np.asarray(members, dtype)

    def __iter__(self) -> Iterator["Selection"]:
        return (self[at : at + 1] for at in range(len(self)))

    def __len__(self) -> int:
        return len(self._members)

    def __str__(self) -> str:
        return self.selector

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | Selection) and self.selector == str(other)

    def __hash__(self) -> int:
        return hash(self.selector)


class Group(Selection):
    """The neurons of one Spawn. It also selects by label: `worm["AVAL", "AVAR"]`."""

    def __init__(self, info: neuron_pb2.Group) -> None:
        super().__init__(info.name or info.id, range(info.count))
        self.info = info
        self.selector = self.group

    def _labelled(self, labels: NDArray[np.str_]) -> Selection:
        if len(labels) > 1 and np.char.count(labels, ",").any():
            raise ValueError("a label with a comma cannot be in a list; select it alone")
        return Selection(self.group, labels)


Selector = str | Selection
Selectors = Selector | Iterable[Selector]


def selectors(neurons: Selectors) -> list[str]:
    if isinstance(neurons, str | Selection):
        return [str(neurons)]
    return [str(selector) for selector in neurons]


def group_of(selector: str) -> str:
    return selector.partition("[")[0].partition("/")[0]


def _are_labels(keys: NDArray[Any]) -> bool:
    # A column of a data frame holds its strings as objects.
    return keys.dtype.kind in "UO" and isinstance(keys[0], str)


def _span(start: int, stop: int) -> str:
    return str(start) if stop == start + 1 else f"{start}:{stop}"
