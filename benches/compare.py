"""Runs neurond and each peer in turn, checks that they did the same work, and prints the ratios.

Each peer first runs once in each of its settings, and then keeps its best. docs/performance.md
gives the set-up, and peers/WORKLOADS.md defines the workloads.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Row = dict[str, Any]
Command = tuple[str, ...]


@cache
def executables() -> dict[str, str]:
    build = ["cargo", "build", "--release", "--locked", "--bin", "neurond", "--bench", "workloads"]
    lines = subprocess.check_output([*build, "--message-format", "json"], cwd=ROOT).splitlines()
    made = [message for message in map(json.loads, lines) if message.get("executable")]
    return {message["target"]["name"]: message["executable"] for message in made}


def run(command: Command) -> Row:
    print("$", *command, file=sys.stderr)
    program, *arguments = command
    if program == "neurond":
        line = [executables()["workloads"], *arguments]
    elif program.endswith("_client.py"):
        script = str(ROOT / "benches" / program)
        line = [sys.executable, script, executables()["neurond"], *arguments]
    else:
        interpreter = "escript" if program.endswith(".escript") else sys.executable
        line = [interpreter, str(ROOT / "benches/peers" / program), *arguments]
    last = subprocess.check_output(line, cwd=ROOT, text=True).splitlines()[-1]
    print(" ", last, file=sys.stderr)
    row: Row = json.loads(last)
    return row


def figure(row: Row, path: str) -> float:
    value: Any = reduce(lambda part, key: part[key], path.split("."), row)
    return float(value)


def more_is_better(path: str) -> bool:
    return path.endswith(("_per_s", "accuracy"))


@dataclass
class Side:
    """One program on one workload: its settings, and the runs of the best of them."""

    name: str
    settings: list[Command]
    judged_by: str = "run_s"
    most_runs: int = sys.maxsize
    rows: list[Row] = field(default_factory=list)

    def run_again(self) -> None:
        if len(self.rows) < self.most_runs:
            tried = [(run(setting), setting) for setting in self.settings]
            tried.sort(key=lambda it: figure(it[0], self.judged_by))
            row, best = tried[-1 if more_is_better(self.judged_by) else 0]
            self.settings = [best]
            self.rows.append(row)

    def median(self, path: str) -> float:
        return statistics.median(figure(row, path) for row in self.rows)


@dataclass
class Ratio:
    """How many times better `ours` is than `theirs`, and the least that is aimed for."""

    what: str
    ours: tuple[Side, str]
    theirs: tuple[Side, str]
    target: float | None
    is_absolute: bool = False  # The target is for our figure itself.

    def line(self) -> str:
        ours, theirs = (side.median(path) for side, path in (self.ours, self.theirs))
        ratio = ours / theirs if more_is_better(self.ours[1]) else theirs / ours
        target = ""
        if self.target is not None:
            reached = ours if self.is_absolute else ratio
            target = f"{self.target:.3g}, {'met' if reached >= self.target else 'missed'}"
        against = f"{theirs:.4g} ({self.theirs[0].name})"
        return f"| {self.what} | {ours:.4g} | {against} | {ratio:.2f} | {target} |"


def ours(workload: str, *flags: str, judged_by: str = "run_s") -> Side:
    return Side(" ".join(flags) or "neurond", [("neurond", workload, *flags)], judged_by)


def peer(name: str, script: str, *arguments: str, judged_by: str = "run_s") -> Side:
    return Side(name, [(script, *arguments, "--threads", count) for count in "12"], judged_by)


def brian2(workload: str) -> Side:
    side = peer("Brian2", "brian2_peer.py", workload)
    types = ("float32", "float64")
    side.settings = [(*setting, "--dtype", dtype) for setting in side.settings for dtype in types]
    return side


def spiking(workload: str, other: Side, **targets: float | None) -> Iterator[Ratio]:
    own = ours(workload)
    for path, target in targets.items():
        yield Ratio(f"`{workload}` {path}", (own, path), (other, path), target)
    one_thread = ours(workload, "--threads", "1")
    yield Ratio(f"`{workload}` run_s", (own, "run_s"), (one_thread, "run_s"), 1)
    if workload in ("brunel", "microcircuit"):
        split = ours(workload, "--nodes", "2", "--threads", "1")
        yield Ratio(f"`{workload}` run_s on two nodes", (split, "run_s"), (own, "run_s"), 0.77)


def nest_once(script: str, workload: str) -> Side:
    return Side("NEST", [(script, workload, "--threads", "2")], most_runs=1)


def microcircuit() -> Iterator[Ratio]:
    nest = nest_once("nest_microcircuit_peer.py", "microcircuit")
    return spiking("microcircuit", nest, run_s=150, build_s=15, peak_rss_mb=None)


def brunel_stdp() -> Iterator[Ratio]:
    nest = nest_once("nest_peer.py", "brunel-stdp")
    return spiking("brunel-stdp", nest, run_s=10, peak_rss_mb=None)


def closed_loop() -> Iterator[Ratio]:
    rust, python = ours("loop"), Side("bare stubs", [("loop_client.py",)])
    callback = Side("Brian2 callback", [("brian2_peer.py", "loop")])
    server = peer("NEST Server", "nest_server_peer.py", "loop")
    yield Ratio("`loop` p50_ms from Rust", (rust, "p50_ms"), (callback, "p50_ms"), 1)
    yield Ratio("`loop` p50_ms from Python", (python, "p50_ms"), (server, "p50_ms"), 20)
    package = Side("neurond", [("loop_client.py", "--package")])
    yield Ratio(
        "`loop` p50_ms from the Python client", (package, "p50_ms"), (python, "p50_ms"), 0.77
    )
    yield Ratio("`loop` p99_ms from Rust", (rust, "p99_ms"), (rust, "p50_ms"), 0.33)
    yield Ratio("`loop` p99_ms from Python", (python, "p99_ms"), (python, "p50_ms"), 0.33)
    yield Ratio("`loop` p50_ms", (rust, "p50_ms"), (ours("loop", "--threads", "1"), "p50_ms"), 1)


def actors_spawn() -> Iterator[Ratio]:
    own = ours("actors-spawn", judged_by="neurons")
    erlang = peer("Erlang", "erlang_peer.escript", "actors-spawn", judged_by="build_s")
    aims = {"one_call.build_s": 100, "separate.build_s": 1, "separate.bytes_per_neuron": 4}
    for path, target in aims.items():
        yield Ratio(f"`actors-spawn` {path}", (own, path), (erlang, path.split(".")[1]), target)


def actors_pass() -> Iterator[Ratio]:
    path = "passes_per_s"
    own = ours("actors-pass", judged_by=path)
    apart = ours("actors-pass", "--nodes", "2", judged_by=path)
    for side, nodes, target in ((own, "1", 30), (apart, "2", 100)):
        arguments = ("erlang_peer.escript", "actors-pass", "--nodes", nodes)
        erlang = peer("Erlang", *arguments, judged_by=path)
        yield Ratio(f"`actors-pass` {path}, {nodes} node(s)", (side, path), (erlang, path), target)
    one_thread = ours("actors-pass", "--threads", "1", judged_by=path)
    yield Ratio(f"`actors-pass` {path}", (own, path), (one_thread, path), 1)


def dag() -> Iterator[Ratio]:
    path = "activations_per_s"
    own, neat = ours("dag", judged_by=path), Side("neat-python", [("neat_peer.py", "dag")], path)
    one_thread = ours("dag", "--threads", "1", judged_by=path)
    for own_path, target in ((path, 2), ("batched_per_s", 100)):
        yield Ratio(f"`dag` {own_path}", (own, own_path), (neat, path), target)
        yield Ratio(f"`dag` {own_path}", (own, own_path), (one_thread, own_path), 1)


def mlp() -> Iterator[Ratio]:
    path, script = "inferences_per_s", "onnxruntime_peer.py"
    own = ours("mlp", judged_by="neurons")
    one_thread = ours("mlp", "--threads", "1", judged_by="neurons")
    single, batch = (
        peer("ONNX Runtime", script, "mlp", "--batch", rows, judged_by=path)
        for rows in ("1", "256")
    )
    aims = (("engine_batch_256_per_s", batch, 0.8), ("batch_256_per_s", batch, 0.6))
    for own_path, other, target in (*aims, ("batch_1_per_s", single, None)):
        yield Ratio(f"`mlp` {own_path}", (own, own_path), (other, path), target)
    for own_path in ("batch_256_per_s", "batch_1_per_s"):
        yield Ratio(f"`mlp` {own_path}", (own, own_path), (one_thread, own_path), 1)


def fly() -> Iterator[Ratio]:
    own, other = Side("neurond", [("fly_client.py",)]), brian2("fly")
    for path, target in (("run_s", 5), ("build_s", None), ("peak_rss_mb", None)):
        yield Ratio(f"`fly` {path}", (own, path), (other, path), target)


def mnist_8() -> Iterator[Ratio]:
    path = "inferences_per_s"
    for rows in ("256", "1"):
        own = Side("neurond", [("onnx_client.py", "--batch", rows)], path)
        arguments = ("onnxruntime_peer.py", "mnist-8", "--batch", rows)
        other = peer("ONNX Runtime", *arguments, judged_by=path)
        yield Ratio(f"`mnist-8` {path}, {rows} a call", (own, path), (other, path), 1 / 3)


def page() -> Iterator[Ratio]:
    watched = Side("neurond", [("page_client.py", "--open")])
    alone = Side("no page", [("page_client.py",)])
    yield Ratio("`brunel` run_s with the page open", (watched, "run_s"), (alone, "run_s"), 1 / 1.1)


def training(workload: str, target: float, least_accuracy: float | None) -> Iterator[Ratio]:
    own = Side("neurond", [("train_client.py", workload)])
    other = peer("scikit-learn", "sklearn_peer.py", workload)
    for path, aim in (("s_per_epoch", target), ("accuracy", least_accuracy)):
        yield Ratio(f"`{workload}` {path}", (own, path), (other, path), aim, path == "accuracy")


WORKLOADS: dict[str, Callable[[], Iterator[Ratio]]] = {
    "cuba": lambda: spiking("cuba", brian2("cuba"), run_s=5),
    "brunel": lambda: spiking("brunel", brian2("brunel"), run_s=10),
    "brunel-stdp": brunel_stdp,
    "sparse1m": lambda: spiking("sparse1m", brian2("sparse1m"), run_s=5, build_s=5, peak_rss_mb=4),
    "microcircuit": microcircuit,
    "fly": fly,
    "page": page,
    "loop": closed_loop,
    "actors-spawn": actors_spawn,
    "actors-pass": actors_pass,
    "dag": dag,
    "mlp": mlp,
    "mnist-8": mnist_8,
    "digits": lambda: training("digits", target=3, least_accuracy=0.97),
    "wide": lambda: training("wide", target=1, least_accuracy=None),
}


def check_same_work(own: Row, other: Row) -> None:
    """Peers draw their own random numbers, so counts agree closely and rates roughly."""
    pairs = [
        (key, own[key], other[key], tolerance)
        # neat-python does not count its 20 inputs as neurons.
        for key, tolerance in (
            ("neurons", 0.04),
            ("synapses", 0.01),
            ("sim_ms", 0),
            ("spikes", 0.15),
            ("weight_spread_percent", 0.25),
            ("epochs", 0),
            ("accuracy", 0.05),
        )
        if own.get(key) is not None and other.get(key) is not None
    ]
    for group, rate in zip(own.get("groups", []), other.get("rates_hz", []), strict=False):
        pairs.append((f"the rate of {group['group']}", group["rate_hz"], rate, 0.1))
    for what, value, expected, tolerance in pairs:
        if abs(value - expected) > tolerance * expected:
            raise SystemExit(f"not the same work: {what} is {value} here and {expected} there")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--repeats", type=int, default=3, help="runs for each median")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"no workload {unknown.pop()!r}; choose from {', '.join(WORKLOADS)}")
    print("| figure | neurond | against | times better | target |\n" + "| --- " * 5 + "|")
    for workload in args.workloads or WORKLOADS:
        ratios = list(WORKLOADS[workload]())
        sides = {id(side): side for it in ratios for side, _ in (it.ours, it.theirs)}
        for _ in range(args.repeats):
            for side in sides.values():
                side.run_again()
        for ratio in ratios:
            check_same_work(ratio.ours[0].rows[0], ratio.theirs[0].rows[0])
            print(ratio.line(), flush=True)


if __name__ == "__main__":
    main()
