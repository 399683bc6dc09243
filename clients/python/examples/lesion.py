"""Silences the hubs of an edge list, and as many other neurons as a control, and draws the spikes.

Weights are in mV. Further flags, such as --weight-column, go to `neurond import`.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import neurond
from neurond.local import find_binary

HALF_MS = 500  # before the lesion, and again after it
NOISE = {"poisson_rate": 2400, "poisson_weight": 0.5}  # holds V_m a little below the threshold
Indices = NDArray[np.int64]


def generate_edges(path: Path, random: np.random.Generator) -> None:
    """300 neurons, of which 15 excite many others and every fifth of the rest inhibits."""
    neurons, hubs = 300, 15
    is_hub = np.arange(neurons) % (neurons // hubs) == 0
    chances = np.where(is_hub, 0.7, 0.03)
    sources, targets = np.nonzero(random.random((neurons, neurons)) < chances[:, None])
    weights = np.select([is_hub[sources], sources % 5 == 1], [1.2, -1.5], 0.3)
    rows = np.column_stack([sources, targets, weights])
    np.savetxt(path, rows, "n%d,n%d,%g", header="source,target,weight", comments="")


def import_edges(client: neurond.Client, edges: Path, flags: list[str]) -> neurond.Network:
    command = [find_binary(), "import", str(edges), "--server", client.url, *flags]
    command += ["--network", "intact", "--group", "cells", "--model", "iaf_psc_delta"]
    if status := subprocess.run(command, check=False).returncode:
        raise SystemExit(status)
    return client.network("intact")


def by_out_degree(network: neurond.Network) -> Indices:
    """The neurons' indices, from the one with the most outgoing synapses down."""
    outgoing = Counter(network.synapses().sources)
    degrees = np.array([outgoing[f"cells/{neuron.label}"] for neuron in network.neurons()])
    return np.argsort(-degrees, kind="stable")


def experiment(network: neurond.Network, lesioned: int, random: np.random.Generator) -> Figure:
    cells = network.group("cells")
    if not 0 < lesioned < len(cells) / 2:
        raise SystemExit(f"--lesion must be above 0 and below half of the {len(cells)} neurons")
    ranked = by_out_degree(network)
    hubs, control = ranked[:lesioned], random.choice(ranked[lesioned:], lesioned, replace=False)
    spared = np.setdiff1d(ranked, [hubs, control])
    row_of = np.argsort(ranked)
    network.update(cells, params=NOISE)
    before = network.run(HALF_MS, record=cells).spikes[cells]

    figure = Figure(figsize=(9, 8), layout="constrained")
    lesions = {"intact": hubs[:0], "control silenced": control, "hubs silenced": hubs}
    for axes, (name, silenced) in zip(figure.subplots(3), lesions.items(), strict=True):
        # A fork draws the same noise, so the lesion is the only difference.
        trial = network.fork(f"trial, {name}")
        if len(silenced):
            trial.update(cells[silenced], silenced=True)
        after = trial.run(HALF_MS, record=cells).spikes[cells]
        rate_hz = np.isin(after.indices, spared).sum() / len(spared) / (HALF_MS / 1000)
        title = f"{name}: the spared neurons fire at {rate_hz:.1f} Hz"
        print(title)
        for spikes, colour in ((before, "0.55"), (after, "black")):
            axes.scatter(spikes.times_ms, row_of[spikes.indices], s=2, c=colour, linewidths=0)
        axes.hlines(row_of[silenced], HALF_MS, 2 * HALF_MS, color="tab:red", alpha=0.4, lw=0.7)
        axes.set(title=title, xlabel="time (ms)", ylabel="neuron, by out-degree")
        axes.set(xlim=(0, 2 * HALF_MS), ylim=(len(cells), -1))
        axes.label_outer()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", nargs="?", type=Path, help="by default one is generated")
    parser.add_argument("--lesion", type=int, default=15, help="the number of neurons to silence")
    parser.add_argument("--plot", type=Path, default=Path("lesion.png"), help="the picture's file")
    args, import_flags = parser.parse_known_args()
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder, neurond.local_server() as client:
        edges = args.edges or Path(folder) / "generated.csv"
        if args.edges is None:
            generate_edges(edges, random)
        figure = experiment(import_edges(client, edges, import_flags), args.lesion, random)
    figure.savefig(args.plot, dpi=120)
    print(f"drew {args.plot}")


if __name__ == "__main__":
    main()
