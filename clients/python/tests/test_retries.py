"""Calls whose reply is lost while the server is killed and started again."""

import itertools
import os
import signal
import threading

import grpc
import pytest

import neurond
from neurond import _transport
from neurond.v1.training_pb2 import TrainRequest


class LostReply(grpc.RpcError):
    def code(self):
        return grpc.StatusCode.UNAVAILABLE

    def details(self):
        return "the server was killed"


class Restarting:
    """A server that keeps its port and its data over restarts."""

    def __init__(self, folder):
        self.folder = folder
        self.server = neurond.LocalServer(data_dir=folder)
        self.restarts = 0

    def restart(self):
        self.server.close()
        self.server = neurond.LocalServer(data_dir=self.folder, port=self.server.port)
        self.restarts += 1

    def lose_first_reply(self, method):
        """Lets the first call take effect, then restarts in place of delivering its reply."""
        calls = itertools.count()

        def unary(*arguments, **options):
            reply = method(*arguments, **options)
            if next(calls) == 0:
                self.restart()
                raise LostReply
            return reply

        return unary


@pytest.fixture
def restarting(tmp_path):
    restarting = Restarting(tmp_path)
    yield restarting
    restarting.server.close()


@pytest.fixture
def durable(restarting):
    with neurond.Client(restarting.server.url, token="") as client:
        yield client.create_network("durable")


def test_a_call_retried_across_a_restart_takes_effect_once(restarting, durable):
    a, b = durable.spawn("a"), durable.spawn("b")
    stub = durable._transport.neurons
    stub.Connect = restarting.lose_first_reply(stub.Connect)
    assert durable.connect(a, b) == 1
    assert (restarting.restarts, durable.describe().synapses) == (1, 1)


def test_a_loop_step_retried_across_a_restart_takes_effect_once(restarting, durable):
    cell = durable.spawn("cell", "linear")
    with durable.closed_loop(cell, duration_ms=1, retry=True) as loop:
        session = loop._session
        collect = session._collect
        # The first attempt's answer goes to a list that is thrown away.
        attempts = [restarting.lose_first_reply(lambda commands, _: collect(commands, []))]
        session._collect = lambda *arguments: (attempts.pop() if attempts else collect)(*arguments)
        assert [loop.step([value])[0][0] for value in (3, 4)] == [3, 4]
    assert (restarting.restarts, durable.describe().time_ms) == (1, pytest.approx(2))


def test_a_loop_without_retries_reports_a_restart_and_goes_on(restarting, durable):
    with durable.closed_loop(durable.spawn("cell", "linear")) as loop:
        loop.step([1])
        restarting.restart()
        with pytest.raises(neurond.ServerError, match="UNAVAILABLE"):
            loop.step([2])
        assert durable.describe().time_ms == pytest.approx(0.1)
        assert loop.step([3])[0].tolist() == [3]


def test_a_run_cut_by_a_restart_ends_where_it_should(restarting, durable):
    cells = durable.spawn("cells", "linear", 2000)
    # 40 MB of samples, so the clock waits for this reader long before the end.
    stream = durable.run_stream(500, record=cells)
    assert not next(stream).interrupted
    restarting.restart()
    assert sum(records.interrupted for records in stream) == 1
    assert durable.describe().time_ms == pytest.approx(500)


def test_a_session_repeats_commands_that_were_answered_as_unavailable(monkeypatch):
    with neurond.LocalServer(nodes=1) as server, neurond.Client(server.url, token="") as client:
        _, node = server._logs
        node.kill()
        server._logs.pop(node)
        server._wait_for(lambda: not client.nodes())
        pause, refusals = _transport.Patience.pause_or_raise, []

        def add_a_node_and_pause(patience, code, message):
            if not refusals:
                server._launch("node", f"--coordinator={server.url}")
            refusals.append(message)
            pause(patience, code, message)

        monkeypatch.setattr(_transport.Patience, "pause_or_raise", add_a_node_and_pause)
        with client.session() as session:
            assert session.send({"spawn": {"count": 2}}).group.count == 2
        assert "no node is available" in refusals[0]
        assert client.network().describe().neurons == 2


def test_a_call_to_a_silent_server_ends(restarting, monkeypatch):
    monkeypatch.setattr(_transport, "_PING_MS", 3000)
    with neurond.Client(restarting.server.url, token="", retry_s=0) as client:
        assert len(client.nodes()) == 1
        (process,) = restarting.server._logs
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        with pytest.raises(neurond.ServerError, match="UNAVAILABLE"):
            client.nodes()


def test_retries_end(restarting):
    with neurond.Client(restarting.server.url, token="", retry_s=0.1) as client:
        assert len(client.nodes()) == 1
        restarting.server.close()
        with pytest.raises(neurond.ServerError, match="UNAVAILABLE.*is serving"):
            client.nodes()


def test_half_an_upload_of_samples_trains_nothing(durable):
    durable.connect(durable.spawn("x", "linear"), durable.spawn("y", "linear"))
    rows = {"values": [1], "targets": [2]}
    first = TrainRequest(network="durable", inputs=["x"], outputs=["y"], request_id="once", **rows)
    sent, cancelled = threading.Event(), threading.Event()

    def half():
        yield first
        sent.set()
        cancelled.wait()

    train = durable._transport.networks.TrainStreamed
    call = train(half())
    sent.wait()
    # Each is a trip over the same connection, behind what was sent before it.
    durable.describe()
    call.cancel()
    assert durable.describe().trained_epochs == 0
    cancelled.set()
    *_, last = train(iter([first, TrainRequest(**rows)]))
    assert last.done and durable.describe().trained_epochs == 1
