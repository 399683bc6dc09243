"""The `loop` workload from Python: one Session, one command in flight."""

import argparse
import json
import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import neurond
import numpy as np
import yaml
from google.protobuf.json_format import ParseDict
from python_client import ROOT, Client, connected

STEPS = 1000
DRIVE_PA = 100  # 10 mV across the 10 nS leak of `cuba`
DRIVEN, READ = "exc[0:100]", ["exc", "inh"]
Step = Callable[[list[float]], list[Any]]


@contextmanager
def bare_stubs(client: Client) -> Iterator[Step]:
    commands: queue.SimpleQueue[Any] = queue.SimpleQueue()
    results = client.networks.Session(iter(commands.get, None))

    def step(values: list[float]) -> list[Any]:
        drive = {"neurons": [DRIVEN], "values": values, "duration_ms": 1, "read": READ}
        commands.put(client.messages.Command(stimulate=drive))
        return [np.asarray(output.values) for output in next(results).stimulate.outputs]

    yield step
    commands.put(None)


@contextmanager
def package(client: Client) -> Iterator[Step]:
    with (
        neurond.Client(client.url, token="") as connection,
        connection.network().closed_loop(DRIVEN, READ, duration_ms=1) as loop,
    ):
        yield loop.step


def measure(client: Client, step: Step) -> dict[str, float]:
    example = yaml.safe_load((ROOT / "examples/cuba.yaml").read_text())
    build = {"commands": [command for command in example["commands"] if "run" not in command]}
    client.networks.Apply(ParseDict(build, client.messages.ApplyRequest()))
    network = client.networks.GetNetwork(client.messages.GetNetworkRequest())

    seconds, spikes = [], 0
    for number in range(STEPS):
        start = perf_counter()
        fired = [np.flatnonzero(counts) for counts in step([DRIVE_PA * (number % 4)])]
        seconds.append(perf_counter() - start)
        spikes += sum(len(indices) for indices in fired)
    p50, p99 = np.percentile(seconds, [50, 99]) * 1000
    counts = {"neurons": network.neurons, "synapses": network.synapses, "spikes": spikes}
    return {**counts, "sim_ms": STEPS, "run_s": sum(seconds), "p50_ms": p50, "p99_ms": p99}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the path of neurond")
    parser.add_argument("--package", action="store_true", help="use clients/python, not bare stubs")
    args = parser.parse_args()
    stepper = package if args.package else bare_stubs
    with connected(args.binary) as client, stepper(client) as step:
        print(json.dumps(measure(client, step)))


if __name__ == "__main__":
    main()
