"""The `fly` workload of WORKLOADS.md: a generated edge list with the shape of a whole fly brain."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NEURONS, ROWS = 138_639, 15_091_983
SOURCE, TARGET, COUNT = "Presynaptic_Index", "Postsynaptic_Index", "Excitatory x Connectivity"
MV_PER_SYNAPSE, DELAY_MS, SIM_MS = 0.275, 1.8, 1000.0
STIMULUS_HZ, STIMULUS_MV = 150, 68.75


def stimulated(scale: float) -> range:
    """The ids of the neurons that get Poisson events."""
    return range(0, round(NEURONS * scale), 500)


def generate(path: Path, scale: float, seed: int) -> None:
    rng = np.random.default_rng(seed)
    neurons, rows = round(NEURONS * scale), round(ROWS * scale)
    sending, receiving = rng.lognormal(0, 1, (2, neurons))
    # Every neuron has a row, so that the file names them all.
    degrees = 1 + rng.multinomial(rows - neurons, sending / sending.sum())
    sources = np.repeat(np.arange(neurons), degrees)
    targets = np.repeat(np.arange(neurons), rng.multinomial(rows, receiving / receiving.sum()))
    rng.shuffle(targets)
    signs = np.where(rng.random(neurons) < 0.6, 1, -1)
    counts = np.minimum(rng.zipf(2.1, rows), 2000)
    table = pa.table({SOURCE: sources, TARGET: targets, COUNT: signs[sources] * counts})
    pq.write_table(table, path, compression="brotli", compression_level=2)


def edge_list(scale: float, seed: int) -> Path:
    """Made once, in the build's folder."""
    path = Path(__file__).resolve().parents[2] / "target" / f"fly-{scale:g}-{seed}.parquet"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        generate(path.with_suffix(".part"), scale, seed)
        path.with_suffix(".part").rename(path)
    return path


if __name__ == "__main__":
    print(edge_list(scale=1, seed=1))
