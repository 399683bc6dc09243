"""What the Python benchmarks share: bare stubs, and a server with its log on the build's disk."""

import importlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import neurond

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Client:
    url: str
    messages: Any  # the module of network.proto
    neurons: Any
    networks: Any


def generated(module: str) -> Any:
    return importlib.import_module(f"neurond.v1.{module}")


@contextmanager
def connected(binary: str) -> Iterator[Client]:
    """Starts `neurond serve` with its default settings, and ends it afterwards."""
    with (
        tempfile.TemporaryDirectory(dir=ROOT / "target") as folder,
        neurond.LocalServer(binary, data_dir=folder) as server,
        grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel,
    ):
        yield Client(
            server.url,
            generated("network_pb2"),
            generated("neuron_pb2_grpc").NeuronServiceStub(channel),
            generated("network_pb2_grpc").NetworkServiceStub(channel),
        )
