"""What only a server that the test controls can show."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import grpc
from neurond.v1 import cluster_pb2, network_pb2, neuron_pb2


@contextmanager
def serving(**handlers):
    """Answers the named calls by their handlers, and any other with an empty message."""

    class Calls(grpc.GenericRpcHandler):
        def service(self, details):
            empty = grpc.unary_unary_rpc_method_handler(lambda *_: b"")
            return handlers.get(details.method.rpartition("/")[2], empty)

    server = grpc.server(ThreadPoolExecutor(4), [Calls()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0)


def test_run_keeps_few_bytes_in_flight(cli):
    windows = []

    def session(commands, context):
        """Answers only when the client has stopped sending."""
        sizes, waiting = queue.Queue(), []

        def receive():
            # The client leaves without closing its side.
            with suppress(grpc.RpcError):
                for command in commands:
                    sizes.put(len(command))

        threading.Thread(target=receive, daemon=True).start()
        context.send_initial_metadata(())
        while context.is_active():
            try:
                waiting.append(sizes.get(timeout=0.2))
            except queue.Empty:
                windows.append(sum(waiting))
                yield from [network_pb2.CommandResult(spawn={}).SerializeToString()] * len(waiting)
                waiting = []

    steps = f"commands:\n- &step {{spawn: {{labels: {'a' * 1_000_000}}}}}\n" + "- *step\n" * 9
    with serving(Session=grpc.stream_stream_rpc_method_handler(session)) as url:
        cli("run", cli.write("large.yaml", steps), "--server", url, "--replace")
    assert sum(windows) > 10_000_000 and max(windows) <= 4 << 20


def test_a_network_that_is_being_deleted_counts_as_gone(cli):
    def deleting(_, context):
        context.abort(grpc.StatusCode.ABORTED, 'network "default" was deleted')

    with serving(GetNetwork=grpc.unary_unary_rpc_method_handler(deleting)) as url:
        assert "no network" in cli("watch", "--server", url, status=1)


def test_an_import_that_fails_after_its_rehearsal_restores_what_it_replaced(cli):
    calls = []

    def noting(call):
        return grpc.unary_unary_rpc_method_handler(lambda *_: calls.append(call) or b"")

    def session(commands, context):
        if "Checkpoint" in calls:
            context.abort(grpc.StatusCode.UNAVAILABLE, "the node has left")
        context.send_initial_metadata(())
        for _ in commands:
            yield network_pb2.CommandResult(spawn={}).SerializeToString()

    models = neuron_pb2.ListModelsResponse(models=[{"name": "tanh"}]).SerializeToString()
    with serving(
        Session=grpc.stream_stream_rpc_method_handler(session),
        ListModels=grpc.unary_unary_rpc_method_handler(lambda *_: models),
        **{call: noting(call) for call in ("Checkpoint", "DeleteNetwork", "Restore")},
    ) as url:
        edges = cli.write("edges.csv", "a,b,1\n")
        assert "has left" in cli("import", edges, "--server", url, "--replace", status=1)
    assert calls[1:] == ["Checkpoint", "DeleteNetwork", "DeleteNetwork", "Restore"]


def test_ps_shows_memory_and_silent_nodes(cli):
    node = {"simd": "avx2", "address": "a:1"}
    nodes = [
        {"name": "a", "memory_bytes": 5 << 20, **node},
        {"name": "b", "unresponsive": True, "draining": True, **node},
    ]
    reply = cluster_pb2.ListNodesResponse(nodes=nodes).SerializeToString()
    with serving(ListNodes=grpc.unary_unary_rpc_method_handler(lambda *_: reply)) as url:
        rows = [row.split()[7:] for row in cli("ps", "--server", url).splitlines()[:3]]
    assert rows == [["MEMORY_MIB", "STATE"], ["5", "ready"], ["-", "draining", "(unresponsive)"]]
