"""What Run and Watch record: how to ask for it, and the spikes and samples as arrays."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurond._messages import Fields
from neurond._wire import get_array
from neurond.selection import Selector, Selectors, group_of, selectors
from neurond.v1 import network_pb2

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class Probe(NamedTuple):
    """A variable to sample. A plain tuple serves as well."""

    neurons: Selector
    variable: str = "output"
    interval_ms: float | None = None


Probes = (
    Probe | str | Iterable[Probe | Selector | tuple[Selector, str] | tuple[Selector, str, float]]
)


@dataclass(frozen=True, eq=False)
class Spikes:
    """Each spike's index in its group and its time, in order of time."""

    indices: NDArray[np.int64]
    times_ms: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(frozen=True, eq=False)
class Samples:
    """Values of shape (samples, neurons).

    In a stream, a sample too large for one message comes in parts, and `offset` is the position of
    a part's first neuron.
    """

    times_ms: NDArray[np.float64]
    values: NDArray[np.float32]
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Records:
    """Spikes by group, and samples by selector and variable, up to `time_ms`."""

    time_ms: float
    spikes: dict[Selector, Spikes]
    samples: dict[tuple[Selector, str], Samples]
    # The call was retried, so records from around that moment may be missing.
    interrupted: bool = False
    # The rest are for a Watch only.
    missed: network_pb2.Gap | None = None
    lag_ms: float = 0.0
    was_reset: bool = False


def recording_fields(record: Selectors, probes: Probes, interval_ms: float | None) -> Fields:
    recorded = selectors(record)
    if isinstance(probes, Probe | str):
        probes = [probes]
    wanted = [Probe(probe) if isinstance(probe, Selector) else Probe(*probe) for probe in probes]
    # Samples are told apart only by selector and variable.
    seen = set()
    for neurons, variable, _ in [*map(Probe, recorded), *wanted]:
        if (neurons, variable) in seen:
            raise ValueError(f"`{variable}` of `{neurons}` is asked for twice; ask for it once")
        seen.add((neurons, variable))
    fields = [probe._asdict() for probe in wanted]
    return {"record": recorded, "probes": fields, "interval_ms": interval_ms}


def join_records(replies: Sequence[Any], record: Iterable[str], interrupted: bool) -> Records:
    """Joins successive messages. A recorded group that did not fire has empty `Spikes`."""
    spikes: dict[str, list[network_pb2.Spikes]] = {group_of(selector): [] for selector in record}
    asked, samples = len(spikes), defaultdict(list)
    for reply in replies:
        for fired in reply.spikes:
            spikes.setdefault(fired.group, []).append(fired)
        for sampled in reply.samples:
            samples[sampled.neurons, sampled.variable].append(sampled)
    if len(spikes) > asked:
        # A named group answers by name, so the key of its UUID would claim that it was silent.
        spikes = {key: parts for key, parts in spikes.items() if parts or not _UUID.fullmatch(key)}
    last = replies[-1]
    watched: Fields = {}
    if isinstance(last, network_pb2.WatchResponse):
        missed = last.missed if last.HasField("missed") else None
        watched = {"missed": missed, "lag_ms": last.lag_ms, "was_reset": last.was_reset}
    return Records(
        last.time_ms,
        {group: _join_spikes(parts) for group, parts in spikes.items()},
        {key: _join_samples(parts) for key, parts in samples.items()},
        interrupted,
        **watched,
    )


def _join_spikes(parts: list[network_pb2.Spikes]) -> Spikes:
    parts = parts or [network_pb2.Spikes()]
    return Spikes(_column(parts, "indices"), _column(parts, "times_ms"))


def _join_samples(parts: list[network_pb2.Samples]) -> Samples:
    offset = parts[0].offset
    # The later parts of a sample repeat its time.
    times_ms = _column([part for part in parts if part.offset == offset], "times_ms")
    return Samples(times_ms, _column(parts, "values").reshape(len(times_ms), -1), offset)


def _column(parts: Sequence[Any], name: str) -> NDArray[Any]:
    return np.concatenate([get_array(part, name) for part in parts])
