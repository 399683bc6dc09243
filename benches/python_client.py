"""What the Python clients share: generated stubs, and a server with its log on the build's disk."""

import importlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Client:
    messages: Any  # the module of network.proto
    neurons: Any
    networks: Any


@contextmanager
def server(binary: str, folder: str) -> Iterator[str]:
    command = [binary, "serve", "--listen", "127.0.0.1:0", "--log-format", "json"]
    command += ["--data-dir", f"{folder}/data"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            line = next(line for line in process.stderr if "listening" in line)
            yield line.split('"address":"')[1].split('"')[0]
        finally:
            process.kill()


def generate_stubs(folder: str) -> None:
    files = [str(path) for path in (ROOT / "proto/neurond/v1").glob("*.proto")]
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    if protoc.main(["protoc", f"-I{ROOT / 'proto'}", *outputs, *files]):
        raise SystemExit("protoc failed")
    sys.path.insert(0, folder)


def generated(module: str) -> Any:
    return importlib.import_module(f"neurond.v1.{module}")


@contextmanager
def connected(binary: str) -> Iterator[Client]:
    """Starts `neurond serve` with its default settings, and ends it afterwards."""
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder:
        generate_stubs(folder)
        with server(binary, folder) as address, grpc.insecure_channel(address) as channel:
            yield Client(
                generated("network_pb2"),
                generated("neuron_pb2_grpc").NeuronServiceStub(channel),
                generated("network_pb2_grpc").NetworkServiceStub(channel),
            )
