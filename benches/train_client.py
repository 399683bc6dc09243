"""The `digits` and `wide` workloads from Python: one Train call, then a Pass of the test rows."""

import argparse
import json
import sys
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from python_client import Client, connected, generated

sys.path.append(str(Path(__file__).resolve().parent / "peers"))
import classification


def build(client: Client, task: classification.Task, seed: int) -> None:
    names = ["input", *(f"hidden{number}" for number in range(len(task.hidden))), "output"]
    models = ["linear", *["tanh"] * len(task.hidden), "softmax"]
    commands: list[dict[str, Any]] = [
        {"spawn": {"name": name, "model": model, "count": count}}
        for name, model, count in zip(names, models, task.layers, strict=True)
    ]
    commands += [
        {"connect": {"source": source, "target": target, "weight_from": {"glorot": {}}}}
        for source, target in pairwise(names)
    ]
    client.networks.CreateNetwork(client.messages.CreateNetworkRequest(seed=seed))
    client.networks.Apply(client.messages.ApplyRequest(commands=commands))


def train_request(task: classification.Task, solver: str) -> Any:
    return generated("training_pb2").TrainRequest(
        inputs=["input"],
        outputs=["output"],
        values=task.train.values.ravel().tolist(),
        targets=np.eye(classification.CLASSES)[task.train.labels].ravel().tolist(),
        epochs=task.epochs,
        batch=task.batch,
        optimizer=f"OPTIMIZER_{solver.upper()}",
        learning_rate=classification.LEARNING_RATES[solver],
        loss="LOSS_CROSS_ENTROPY",
    )


def accuracy(client: Client, samples: classification.Samples) -> float:
    rows, values = len(samples.labels), samples.values.ravel().tolist()
    request = generated("neuron_pb2").PassRequest(neurons=["input"], rows=rows, values=values)
    outputs = np.asarray(client.neurons.Pass(request).outputs[0].values).reshape(rows, -1)
    return float(np.mean(outputs.argmax(axis=1) == samples.labels))


def measure(client: Client, args: argparse.Namespace) -> dict[str, float]:
    start = perf_counter()
    task = classification.task(args.workload, args.scale)
    build(client, task, args.seed)
    request = train_request(task, args.solver)
    built = perf_counter()
    *_, last = client.networks.Train(request)
    run_s = perf_counter() - built
    network = client.networks.GetNetwork(client.messages.GetNetworkRequest())
    return {
        "neurons": network.neurons,
        "synapses": network.synapses,
        "build_s": built - start,
        "run_s": run_s,
        "epochs": last.epoch,
        "s_per_epoch": run_s / last.epoch,
        "accuracy": accuracy(client, task.test),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the path of neurond")
    parser.add_argument("workload", choices=classification.WORKLOADS)
    parser.add_argument("--solver", choices=classification.LEARNING_RATES, default="adam")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with connected(args.binary) as client:
        print(json.dumps(measure(client, args)))


if __name__ == "__main__":
    main()
