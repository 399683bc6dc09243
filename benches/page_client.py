"""A Run of `examples/brunel.yaml`, with or without the live page open on it in Chromium."""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import perf_counter

import neurond
from playwright.sync_api import expect, sync_playwright
from python_client import ROOT, connected


@contextmanager
def open_page(url: str) -> Iterator[None]:
    """Fails unless the page has drawn spikes by the end."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
        page.goto(url)
        expect(page.locator("#raster-note")).to_contain_text("0 spikes", timeout=60_000)
        # Chromium's own start is no part of what an open page costs.
        page.wait_for_timeout(3000)
        yield
        expect(page.locator("#speed")).to_have_text("stopped")
        if page.inner_text("#raster-note").startswith("0 spikes"):
            raise SystemExit("the page drew no spikes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the path of neurond")
    parser.add_argument("--open", action="store_true", help="keep the page open during the Run")
    parser.add_argument("--sim-ms", type=float, default=20_000.0)
    args = parser.parse_args()
    with connected(args.binary) as server, neurond.Client(server.url) as client:
        command = [args.binary, "run", str(ROOT / "examples/brunel.yaml"), "--server", server.url]
        subprocess.run(command, stdout=sys.stderr, check=True)
        network = client.network("brunel")
        with open_page(server.url) if args.open else nullcontext():
            start = perf_counter()
            records = network.run(args.sim_ms, record=["exc", "inh"])
            run_s = perf_counter() - start
        size = network.describe()
    row = {"neurons": size.neurons, "synapses": size.synapses, "run_s": run_s}
    row |= {"sim_ms": args.sim_ms, "spikes": sum(map(len, records.spikes.values()))}
    print(json.dumps(row))


if __name__ == "__main__":
    main()
