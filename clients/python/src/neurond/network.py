"""The calls on one network. The comments in the proto files describe each field."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import grpc
import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurond import _files
from neurond._chunks import Changes, Pairs, Wiring, read_in_parts, train_messages, update_parts
from neurond._messages import (
    CommandLike,
    Fields,
    M,
    Values,
    build,
    enum_value,
    parameter_fields,
    spike_time_fields,
)
from neurond._transport import FilePath, Transport, identify
from neurond._wire import get_array
from neurond.errors import ServerError
from neurond.records import Probes, Records, join_records, recording_fields
from neurond.results import Floats, Outputs, Synapses, join_outputs, join_synapses, join_updates
from neurond.selection import Group, Selection, Selector, Selectors, group_of
from neurond.session import ClosedLoop, Session
from neurond.v1 import network_pb2, neuron_pb2, training_pb2


class Network:
    """A network on a server. It holds only the name, and may be shared between threads."""

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = name
        self._transport = transport
        self._neurons, self._networks = transport.neurons, transport.networks

    def __repr__(self) -> str:
        return f"<Network {self.name} at {self._transport.url}>"

    def _request(self, kind: type[M], /, **fields: Any) -> M:
        request = build(kind, {"network": self.name, **fields})
        identify(request)
        return request

    def _call(self, method: Any, kind: type, /, **fields: Any) -> Any:
        return self._transport.call(method, self._request(kind, **fields))

    # Building

    def spawn(
        self,
        name: str = "",
        model: str = "",
        count: int | None = None,
        *,
        params: Mapping[str, Values] | None = None,
        labels: Iterable[str] = (),
        weights: ArrayLike | None = None,
        inputs: int | None = None,
        spike_times: Mapping[int, ArrayLike] | None = None,
        combine: str = "",
        activation: str = "",
        node: str = "",
    ) -> Group:
        """Makes a group. External `weights` are one neuron's, or of shape (neurons, inputs)."""
        labels, later = list(labels), None
        if weights is not None and np.ndim(weights) == 2:
            matrix = np.asarray(weights, np.float32)
            if count is None and not labels:
                count = len(matrix)
            inputs = matrix.shape[1] if inputs is None else inputs
            fits_group = matrix.shape == (count or len(labels), inputs)
            if fits_group and matrix.nbytes > self._transport.chunk_bytes:
                # All begin with the first neuron's weights, since `inputs` alone would draw biases.
                weights, inputs, later = matrix[0], None, matrix
        reply = self._call(
            self._neurons.Spawn,
            neuron_pb2.SpawnRequest,
            name=name,
            model=model,
            count=count,
            labels=labels,
            weights=weights,
            inputs=inputs,
            combine=combine,
            activation=activation,
            node=node,
            **parameter_fields(params),
            **spike_time_fields(spike_times),
        )
        group = Group(reply.group)
        if later is not None:
            self.update(group, weights=later)
            group.info.ClearField("weights")
        return group

    def connect(
        self,
        source: Selector,
        target: Selector,
        *,
        weight: Values | None = None,
        delay_ms: Values | None = None,
        delay_ticks: int | None = None,
        one_to_one: bool = False,
        probability: float | None = None,
        in_degree: int | None = None,
        out_degree: int | None = None,
        total: int | None = None,
        pairs: Pairs | None = None,
        convolution: Fields | None = None,
        allow_self: bool | None = None,
        allow_repeats: bool | None = None,
        stdp: Mapping[str, float] | None = None,
    ) -> int:
        """Adds synapses by one rule, all-to-all by default, and returns how many.

        A matrix of weights or delays has the shape (targets, sources).
        """
        rules = {
            "one_to_one": {} if one_to_one else None,
            "probability": probability,
            "in_degree": in_degree,
            "out_degree": out_degree,
            "total": total,
            "convolution": convolution,
        }
        _at_most_one(**rules, pairs=pairs)
        _at_most_one(delay_ms=delay_ms, delay_ticks=delay_ticks)
        wiring = Wiring(source, target, pairs, weight, delay_ms, one_to_one)
        replies = [
            self._call(
                self._neurons.Connect,
                neuron_pb2.ConnectRequest,
                delay_ticks=delay_ticks,
                allow_self=allow_self,
                allow_repeats=allow_repeats,
                stdp=stdp,
                **rules,
                **part.fields(),
            )
            for part in ([wiring] if convolution else self._chunks(wiring))
        ]
        return sum(reply.synapses for reply in replies)

    def disconnect(self, source: Selector, target: Selector, *, pairs: Pairs | None = None) -> int:
        """Removes synapses, and returns how many."""
        method, kind = self._neurons.Disconnect, neuron_pb2.DisconnectRequest
        parts = self._chunks(Wiring(source, target, pairs))
        return sum(self._call(method, kind, **part.fields()).synapses for part in parts)

    def terminate(self, neurons: Selectors) -> neuron_pb2.TerminateResponse:
        """Removes neurons and their synapses. No index moves."""
        return self._call(self._neurons.Terminate, neuron_pb2.TerminateRequest, neurons=neurons)

    def update(
        self,
        neurons: Selectors | None = None,
        *,
        params: Mapping[str, Values] | None = None,
        weights: ArrayLike | None = None,
        spike_times: Mapping[int, ArrayLike] | None = None,
        silenced: bool | None = None,
        source: Selector | None = None,
        target: Selector | None = None,
        pairs: Pairs | None = None,
        weight: Values | None = None,
        plastic: bool | None = None,
    ) -> neuron_pb2.UpdateResponse:
        """Changes `neurons`, the synapses from `source` to `target`, or both.

        `weights` are the neurons' external weights, and `weight` is the synapses'.
        """
        changes = Changes(neurons, params or {}, weights, spike_times, silenced)
        wiring = Wiring(source, target, pairs, weight)
        parts = update_parts(changes, wiring, plastic, self._transport.chunk_bytes, self._sliceable)
        kind = neuron_pb2.UpdateRequest
        return join_updates([self._call(self._neurons.Update, kind, **part) for part in parts])

    def apply(self, commands: Iterable[CommandLike]) -> list[Any]:
        """Applies commands, written as in a network file, as one. Returns the reply of each."""
        reply = self._call(self._networks.Apply, network_pb2.ApplyRequest, commands=commands)
        return [getattr(result, result.WhichOneof("kind")) for result in reply.results]

    def _chunks(self, wiring: Wiring) -> list[Wiring]:
        return wiring.chunks(self._transport.chunk_bytes, self._sliceable)

    def _sliceable(self, neurons: Any) -> Selection:
        if isinstance(neurons, Selection):
            return neurons
        if isinstance(neurons, str) and group_of(neurons) == neurons:
            return self.group(neurons)
        raise ValueError(
            f"the values take several messages, and {neurons!r} cannot be cut to match; "
            "give a group's name, or a slice of `network.group(name)`"
        )

    # Driving

    def pass_values(
        self,
        neurons: Selectors,
        values: ArrayLike,
        read: Selectors = (),
        *,
        ticks: int | None = None,
        duration_ms: float | None = None,
    ) -> Outputs:
        """Sets what neurons emit. The first axis of an array with two or more is its rows."""
        fields = {"neurons": neurons, "read": read, **_length(ticks, duration_ms)}
        return self._feed(self._neurons.Pass, neuron_pb2.PassRequest, fields, values)

    def stimulate(
        self,
        neurons: Selectors,
        values: ArrayLike,
        read: Selectors = (),
        *,
        ticks: int | None = None,
        duration_ms: float | None = None,
        source: Selector | None = None,
    ) -> Outputs:
        """Sets what neurons receive, until it is replaced. Rows are as in `pass_values`."""
        fields = {"neurons": neurons, "read": read, "source": source, **_length(ticks, duration_ms)}
        return self._feed(self._neurons.Stimulate, neuron_pb2.StimulateRequest, fields, values)

    def _feed(self, method: Any, kind: type[M], fields: Fields, values: ArrayLike) -> Outputs:
        rows = np.atleast_2d(np.asarray(values, np.float32))
        if rows.size == 0:
            raise ValueError("values is empty; give a row or more")
        template = build(kind, {"network": self.name, **fields})
        step = max(1, self._transport.chunk_bytes // rows[0].nbytes)
        replies, sent = [], 0
        while sent < len(rows):
            part = rows[sent : sent + step]
            request = build(kind, {"values": part, "rows": len(part)})
            request.MergeFrom(template)
            try:
                replies.append(self._transport.call(method, request))
                sent += len(part)
            except ServerError as error:
                # Only the server knows how wide the reply is, and its refusal changes nothing.
                if error.code != grpc.StatusCode.RESOURCE_EXHAUSTED or len(part) == 1:
                    raise
                step = (len(part) + 1) // 2
        return join_outputs(replies, len(rows))

    def closed_loop(
        self,
        neurons: Selectors,
        read: Selectors = (),
        *,
        ticks: int | None = None,
        duration_ms: float | None = None,
        call: Literal["stimulate", "pass"] = "stimulate",
        retry: bool = False,
    ) -> ClosedLoop:
        """A loop whose every `step` feeds `neurons`, advances the clock and returns `read`.

        With `retry`, steps outlive a restart. That slows them, as the server stores each reply.
        """
        if call not in ("stimulate", "pass"):
            raise ValueError(f'a loop cannot call `{call}`; give "stimulate" or "pass"')
        fields = {"network": self.name, "neurons": neurons, "read": read}
        template = build(network_pb2.Command, {call: {**fields, **_length(ticks, duration_ms)}})
        return ClosedLoop(Session(self._transport, retry=retry), template)

    def run(
        self,
        duration_ms: float | None = None,
        record: Selectors = (),
        probes: Probes = (),
        *,
        ticks: int | None = None,
        interval_ms: float | None = None,
    ) -> Records:
        """Advances the clock, and returns all that was recorded."""
        request = self._run_request(duration_ms, ticks, record, probes, interval_ms)
        with closing(self._transport.stream(self._networks.Run, lambda: request)) as stream:
            replies, retried = zip(*stream, strict=True)
        if any(retried) and (request.record or request.probes):
            warnings.warn("the run was retried, so some records may be missing", stacklevel=2)
        return join_records(replies, request.record, any(retried))

    def run_stream(
        self,
        duration_ms: float | None = None,
        record: Selectors = (),
        probes: Probes = (),
        *,
        ticks: int | None = None,
        interval_ms: float | None = None,
    ) -> Generator[Records, None, None]:
        """As `run`, but yields the records as they come. Closing it stops the run."""
        request = self._run_request(duration_ms, ticks, record, probes, interval_ms)
        return self._records(self._networks.Run, request)

    @contextmanager
    def watch(
        self, record: Selectors = (), probes: Probes = (), *, interval_ms: float | None = None
    ) -> Iterator[Iterator[Records]]:
        """Subscribes on entry, and gives the records as the clock moves. The first has none."""
        fields = recording_fields(record, probes, interval_ms)
        request = self._request(network_pb2.WatchRequest, **fields)
        with closing(self._records(self._networks.Watch, request)) as records:
            yield chain([next(records)], records)

    def _run_request(
        self,
        duration_ms: float | None,
        ticks: int | None,
        record: Selectors,
        probes: Probes,
        interval_ms: float | None,
    ) -> network_pb2.RunRequest:
        fields = {**_length(ticks, duration_ms), **recording_fields(record, probes, interval_ms)}
        return self._request(network_pb2.RunRequest, **fields)

    def _records(self, method: Any, request: Any) -> Generator[Records, None, None]:
        with closing(self._transport.stream(method, lambda: request)) as stream:
            for reply, retried in stream:
                yield join_records([reply], request.record, retried)

    def start(self, speed: float = 0) -> network_pb2.StartResponse:
        """Lets the clock move by itself: in real time at a `speed` of 1, and flat out at 0."""
        return self._call(self._networks.Start, network_pb2.StartRequest, speed=speed)

    def stop(self) -> network_pb2.StopResponse:
        """Stops a started network, and ends any run on it."""
        return self._call(self._networks.Stop, network_pb2.StopRequest)

    def reset(self, *, seed: int | None = None) -> network_pb2.ResetResponse:
        """Returns to time 0 and the first state, keeping wiring, weights and parameters."""
        return self._call(self._networks.Reset, network_pb2.ResetRequest, seed=seed)

    # Learning

    def train(
        self,
        inputs: Selectors,
        outputs: Selectors,
        values: ArrayLike,
        targets: ArrayLike,
        *,
        epochs: int | None = None,
        batch: int | None = None,
        learning_rate: float | None = None,
        optimizer: Literal["adam", "sgd", "perceptron"] | None = None,
        loss: Literal["mean_squared_error", "cross_entropy"] | None = None,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
        frozen: Iterable[Selector | tuple[Selector, Selector]] = (),
        on_epoch: Callable[[training_pb2.TrainResponse], object] | None = None,
        **settings: float,
    ) -> list[training_pb2.TrainResponse]:
        """Fits weights and biases to `values` of shape (rows, inputs), and returns the epochs.

        `frozen` holds targets, or (source, target) pairs. `settings` are further fields of
        TrainRequest. An exception from `on_epoch` cancels the training.
        """
        samples = [
            np.asarray(array, np.float32) for array in (values, targets, *(validation or ()))
        ]
        entries = [frozen] if isinstance(frozen, Selector) else frozen
        ends = [(None, entry) if isinstance(entry, Selector) else entry for entry in entries]
        request = self._request(
            training_pb2.TrainRequest,
            inputs=inputs,
            outputs=outputs,
            epochs=epochs,
            batch=batch,
            learning_rate=learning_rate,
            optimizer=enum_value(training_pb2.Optimizer, optimizer),
            loss=enum_value(training_pb2.Loss, loss),
            frozen=[{"source": source, "target": target} for source, target in ends],
            **{"rows": len(samples[0]) if samples[0].ndim == 2 else None, **settings},
        )
        stream = self._transport.stream(
            self._networks.TrainStreamed,
            lambda: train_messages(request, samples, self._transport.chunk_bytes),
        )
        history = []
        with closing(stream):
            for epoch, _ in stream:
                history.append(epoch)
                if on_epoch is not None:
                    on_epoch(epoch)
        return history

    def reward(self, reward: float, neurons: Selectors = ()) -> neuron_pb2.RewardResponse:
        """Turns the eligibility of reward-modulated synapses into weight."""
        kind = neuron_pb2.RewardRequest
        return self._call(self._neurons.Reward, kind, reward=reward, neurons=neurons)

    # Looking

    def describe(self, *, details: bool = False) -> network_pb2.Network:
        """The network's clock, counts, groups and nodes; with `details`, its links and loss."""
        return self._call(self._networks.GetNetwork, network_pb2.GetNetworkRequest, details=details)

    def group(self, name: str) -> Group:
        """One of the first 1,000 groups, by its name or UUID."""
        groups = self.describe().groups
        for info in groups:
            if name and name in (info.name, info.id):
                return Group(info)
        raise KeyError(
            f"`{name}` is not among the {len(groups)} groups that `{self.name}` lists; "
            "see `describe().groups`, or name the neurons with a selector"
        )

    def read(self, neurons: Selectors, variable: str = "output") -> Floats:
        """One variable of each neuron in turn. For `weights`, each neuron's external weights."""

        def read_part(part: Selectors) -> list[Floats]:
            kind = neuron_pb2.ReadRequest
            reply = self._call(self._neurons.Read, kind, neurons=part, variable=variable)
            return [get_array(output, "values") for output in reply.outputs]

        return np.concatenate(read_in_parts(read_part, neurons, self._sliceable))

    def neurons(self, neurons: Selectors = ()) -> Iterator[neuron_pb2.Neuron]:
        """The living neurons, in order of creation."""
        request = self._request(neuron_pb2.ListNeuronsRequest, neurons=neurons)
        for page in self._transport.pages(self._neurons.ListNeurons, request):
            yield from page.neurons

    def labels(self, group: str | Group) -> NDArray[np.str_]:
        """A whole group's labels by index, as spikes are. A terminated neuron's is empty."""
        if not isinstance(group, Group):
            group = self.group(str(group))
        labels = [""] * len(group)
        for neuron in self.neurons(group):
            labels[neuron.index] = neuron.label
        return np.array(labels)

    def synapses(self, source: Selector = "", target: Selector = "") -> Synapses:
        """The synapses, in order of source, target, delay and weight."""
        request = self._request(neuron_pb2.ListSynapsesRequest, source=source, target=target)
        return join_synapses(self._transport.pages(self._neurons.ListSynapses, request))

    # Keeping

    def fork(
        self, name: str, *, seed: int | None = None, ephemeral: bool | None = None
    ) -> "Network":
        """Copies the network with its whole state. This network's groups select in the copy too."""
        kind = network_pb2.ForkNetworkRequest
        copy = self._call(
            self._networks.ForkNetwork, kind, name=name, seed=seed, ephemeral=ephemeral
        )
        return Network(self._transport, copy.network)

    def checkpoint(self, name: str, *, overwrite: bool = False) -> network_pb2.CheckpointResponse:
        """Keeps the whole state on the server, under a name."""
        kind = network_pb2.CheckpointRequest
        return self._call(self._networks.Checkpoint, kind, name=name, overwrite=overwrite)

    def restore(self, name: str, *, from_network: str = "") -> network_pb2.RestoreResponse:
        """Returns to a checkpoint, making the network if there is none."""
        kind = network_pb2.RestoreRequest
        return self._call(self._networks.Restore, kind, name=name, from_network=from_network)

    def delete_checkpoint(self, name: str) -> None:
        self._call(self._networks.DeleteCheckpoint, network_pb2.DeleteCheckpointRequest, name=name)

    def save(self, path: FilePath, *, checkpoint: str = "", overwrite: bool = False) -> None:
        """Writes the whole state, or a checkpoint's, to a file that any cluster can load."""
        if not overwrite and Path(path).exists():
            raise FileExistsError(f"{path} exists; give another path, or overwrite=True")
        request = self._request(network_pb2.SaveNetworkRequest, checkpoint=checkpoint)
        _files.save(self._transport, request, Path(path))

    def delete(self) -> None:
        """Removes the network. `default` becomes empty instead."""
        self._call(self._networks.DeleteNetwork, network_pb2.DeleteNetworkRequest)


def _length(ticks: int | None, duration_ms: float | None) -> Fields:
    return {"ticks": ticks, "duration_ms": duration_ms}


def _at_most_one(**choices: object) -> None:
    """Refuses what `build` would, but before chunking has asked the server anything."""
    given = [name for name, value in choices.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} exclude each other; give one of them")
