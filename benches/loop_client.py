"""The `loop` workload from Python: generated stubs, one Session, one command in flight."""

import argparse
import json
import queue
from time import perf_counter
from typing import Any

import numpy as np
import yaml
from google.protobuf.json_format import ParseDict
from python_client import ROOT, connected

STEPS = 1000
DRIVE_PA = 100  # 10 mV across the 10 nS leak of `cuba`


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
    with connected(parser.parse_args().binary) as client:
        print(json.dumps(measure(client.messages, client.networks)))


if __name__ == "__main__":
    main()
