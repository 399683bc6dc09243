"""Commands over one open stream, which is quicker than a call for each."""

import queue
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import grpc
from numpy.typing import ArrayLike

from neurond._messages import CommandLike, build
from neurond._transport import Transport, identify
from neurond._wire import get_array, put_array
from neurond.errors import ServerError
from neurond.results import Floats
from neurond.selection import Selectors
from neurond.v1.network_pb2 import Command, CommandResult

_CODES = {code.value[0]: code for code in grpc.StatusCode}


class Session(AbstractContextManager["Session"]):
    """A stream of commands, for one thread at a time. It reopens itself when it breaks."""

    def __init__(self, transport: Transport, *, retry: bool = True) -> None:
        self._transport, self._retry = transport, retry
        self._outbox: queue.SimpleQueue[Command | None] = queue.SimpleQueue()
        self._call: Any = None

    def send(self, command: CommandLike) -> Any:
        """Sends a command, written as in a network file, and returns the reply of its kind."""
        return self.send_all([command])[0]

    def send_all(self, commands: Iterable[CommandLike]) -> list[Any]:
        """Pipelines the commands. All are tried, and then the first refusal is raised."""
        return self._exchange([build(Command, command) for command in commands])

    def _exchange(self, commands: list[Command]) -> list[Any]:
        for command in commands:
            if (kind := command.WhichOneof("kind")) is None:
                raise ValueError('a command is empty; write it like {"reset": {"network": "a"}}')
            if self._retry:
                identify(getattr(command, kind))
        results: list[CommandResult] = []
        if self._retry:
            self._collect_patiently(commands, results)
        else:
            try:
                self._collect(commands, results)
            except grpc.RpcError as error:
                raise ServerError(error.code(), error.details()) from None
        return [_reply(result) for result in results]

    def _collect_patiently(self, commands: list[Command], results: list[CommandResult]) -> None:
        patience = self._transport.patience()
        while True:
            try:
                self._collect(commands, results)
            except grpc.RpcError as error:
                patience.pause_or_raise(error.code(), error.details())
            else:
                if not _ends_unavailable(results):
                    return
                patience.pause_or_raise(grpc.StatusCode.UNAVAILABLE, results[-1].error.message)
            # One that a later command has overtaken cannot be repeated in its place.
            while _ends_unavailable(results):
                results.pop()

    def _collect(self, commands: list[Command], results: list[CommandResult]) -> None:
        """Sends the commands that have no result yet, and adds their results."""
        if self._call is None:
            self._outbox = queue.SimpleQueue()
            self._call = self._transport.networks.Session(
                iter(self._outbox.get, None), metadata=self._transport.metadata
            )
        try:
            for command in commands[len(results) :]:
                self._outbox.put(command)
            while len(results) < len(commands):
                results.append(next(self._call))
        except BaseException:
            # After Ctrl-C too: a late answer must not be taken for the next command's.
            self.close()
            raise

    def close(self) -> None:
        if self._call is not None:
            self._outbox.put(None)
            self._call.cancel()
            self._call = None

    def __exit__(self, *exception: object) -> None:
        self.close()


def _ends_unavailable(results: list[CommandResult]) -> bool:
    return bool(results) and _CODES[results[-1].error.code] == grpc.StatusCode.UNAVAILABLE


def _reply(result: Any) -> Any:
    kind = result.WhichOneof("kind")
    if kind == "error":
        raise ServerError(_CODES[result.error.code], result.error.message)
    return getattr(result, kind)


class ClosedLoop(AbstractContextManager["ClosedLoop"]):
    """One Stimulate or Pass, repeated with new values. `Network.closed_loop` makes it."""

    def __init__(self, session: Session, template: Any) -> None:
        self._session, self._template = session, template
        self._kind = template.WhichOneof("kind")
        self._network = getattr(template, self._kind).network
        self.time_ms: float | None = None  # after the last step

    def step(self, values: ArrayLike) -> list[Floats]:
        """Sends one row, and returns a value for each neuron of each selector read."""
        command = Command()
        command.CopyFrom(self._template)
        put_array(getattr(command, self._kind), "values", values)
        (reply,) = self._session._exchange([command])
        self.time_ms = reply.time_ms
        return [get_array(output, "values") for output in reply.outputs]

    def reward(self, reward: float, neurons: Selectors = ()) -> None:
        """As `Network.reward`, on the loop's stream."""
        fields = {"network": self._network, "reward": reward, "neurons": neurons}
        self._session.send({"reward": fields})

    def reset(self, *, seed: int | None = None) -> None:
        """As `Network.reset`, on the loop's stream."""
        self._session.send({"reset": {"network": self._network, "seed": seed}})
        self.time_ms = 0.0

    def close(self) -> None:
        self._session.close()

    def __exit__(self, *exception: object) -> None:
        self.close()
