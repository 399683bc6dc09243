"""The `fly` workload as a user runs it: `neurond import`, then an Update and a Run from Python."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter, sleep

import neurond
from python_client import connected

sys.path.append(str(Path(__file__).resolve().parent / "peers"))
import common
import fly


def server_peak_mb() -> float:
    (server,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return common.status_peak_rss_mb(Path(f"/proc/{server}/status").read_text())


def import_edges(binary: str, url: str, edges: Path) -> float:
    """Returns the command's peak memory. `getrusage` would count what it inherits from Python."""
    command = [binary, "import", str(edges), "--server", url, "--network", "fly", "--group", "fly"]
    command += ["--model", "fly_lif", f"--weight-scale={fly.MV_PER_SYNAPSE}"]
    peak = 0.0
    with subprocess.Popen([*command, f"--delay-ms={fly.DELAY_MS}"], stdout=sys.stderr) as process:
        while "VmHWM" in (status := Path(f"/proc/{process.pid}/status").read_text()):
            peak = common.status_peak_rss_mb(status)
            sleep(0.01)
    if process.returncode:
        raise SystemExit(process.returncode)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the path of neurond")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--edges", type=Path, help="the same rows in another order or format")
    args = parser.parse_args()
    edges = args.edges or fly.edge_list(args.scale, args.seed)
    with connected(args.binary) as server, neurond.Client(server.url) as client:
        start = perf_counter()
        command_mb = import_edges(args.binary, server.url, edges)
        build_s, server_mb = perf_counter() - start, server_peak_mb()
        network = client.network("fly")
        brain = network.group("fly")
        drive = {"poisson_rate": fly.STIMULUS_HZ, "poisson_weight": fly.STIMULUS_MV, "t_ref": 0}
        network.update(brain[[str(id) for id in fly.stimulated(args.scale)]], params=drive)
        start = perf_counter()
        spikes = network.run(fly.SIM_MS, record=brain).spikes[brain]
        run_s = perf_counter() - start
        size = network.describe()
    row = {"neurons": size.neurons, "synapses": size.synapses, "build_s": build_s, "run_s": run_s}
    row |= {"sim_ms": fly.SIM_MS, "spikes": len(spikes.indices)}
    row |= {"command_mb": command_mb, "server_mb": server_mb, "peak_rss_mb": command_mb + server_mb}
    print(json.dumps(row))


if __name__ == "__main__":
    main()
