"""The `loop` workload from Python: generated stubs, one Session, one command in flight."""

import argparse
import importlib
import json
import queue
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import grpc
import numpy as np
import yaml
from google.protobuf.json_format import ParseDict
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
STEPS = 1000
DRIVE_PA = 100  # 10 mV across the 10 nS leak of `cuba`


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


def stubs(folder: str) -> tuple[Any, Any]:
    files = [str(path) for path in (ROOT / "proto/neurond/v1").glob("*.proto")]
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    if protoc.main(["protoc", f"-I{ROOT / 'proto'}", *outputs, *files]):
        raise SystemExit("protoc failed")
    sys.path.insert(0, folder)
    module = "neurond.v1.network_pb2"
    return importlib.import_module(module), importlib.import_module(f"{module}_grpc")


def measure(messages: Any, service: Any) -> dict[str, float]:
    example = yaml.safe_load((ROOT / "examples/cuba.yaml").read_text())
    build = {"commands": [command for command in example["commands"] if "run" not in command]}
    service.Apply(ParseDict(build, messages.ApplyRequest()))
    network = service.GetNetwork(messages.GetNetworkRequest())

    commands: queue.SimpleQueue[Any] = queue.SimpleQueue()
    results = service.Session(iter(commands.get, None))
    seconds, spikes = [], 0
    for step in range(STEPS):
        start = perf_counter()
        drive = {"neurons": ["exc[0:100]"], "values": [DRIVE_PA * (step % 4)], "duration_ms": 1}
        commands.put(messages.Command(stimulate={**drive, "read": ["exc", "inh"]}))
        outputs = next(results).stimulate.outputs
        fired = [np.flatnonzero(np.asarray(output.values)) for output in outputs]
        seconds.append(perf_counter() - start)
        spikes += sum(len(indices) for indices in fired)
    commands.put(None)
    p50, p99 = np.percentile(seconds, [50, 99]) * 1000
    counts = {"neurons": network.neurons, "synapses": network.synapses, "spikes": spikes}
    return {**counts, "sim_ms": STEPS, "run_s": sum(seconds), "p50_ms": p50, "p99_ms": p99}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the path of neurond")
    binary = parser.parse_args().binary
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder:
        messages, services = stubs(folder)
        with server(binary, folder) as address, grpc.insecure_channel(address) as channel:
            print(json.dumps(measure(messages, services.NetworkServiceStub(channel))))


if __name__ == "__main__":
    main()
