"""An ONNX model as a user runs it: `neurond import`, then one Pass after another from Python."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import neurond
import numpy as np
from python_client import connected

sys.path.append(str(Path(__file__).resolve().parent / "peers"))
import common


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the path of neurond")
    parser.add_argument("--model", type=Path, help="default: mnist-8, in NEUROND_PUBLISHED_DATA")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1.0)
    args = parser.parse_args()
    with connected(args.binary) as server, neurond.Client(server.url) as client:
        command = [args.binary, "import", str(args.model or common.mnist_8()), "--network", "model"]
        start = perf_counter()
        subprocess.run([*command, "--server", server.url], check=True, stdout=sys.stderr)
        build_s = perf_counter() - start
        network = client.network("model")
        # No call repeats the one before it, since neurons whose inputs stand still are skipped.
        shape = (2, args.batch, len(network.group("input")))
        batches = np.random.default_rng(1).random(shape, dtype=np.float32)
        seconds = common.time_calls(
            lambda nth: network.pass_values("input", batches[nth % 2], read="output"), args.seconds
        )
    rate = args.batch * len(seconds) / sum(seconds)
    print(json.dumps({"build_s": build_s, "inferences_per_s": rate, **common.latency(seconds)}))


if __name__ == "__main__":
    main()
