"""A Run of `examples/brunel.yaml`, with or without the live page open on it in Chromium."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import perf_counter, sleep

import neurond
from playwright.sync_api import Page, expect, sync_playwright
from python_client import ROOT, connected

CHROMIUM = [
    "chromium",
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--window-size=1440,900",
    "--remote-debugging-port=0",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Chromium's own start is no part of what an open page costs.
SETTLING_S = 10


@contextmanager
def attached(profile: Path) -> Iterator[Page]:
    """Chromium's tab. A debugger adds work for each request, so none stays during the Run."""
    port = (profile / "DevToolsActivePort").read_text().split()[0]
    with sync_playwright() as playwright:
        yield playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}").contexts[0].pages[0]


@contextmanager
def open_page(url: str) -> Iterator[None]:
    """Fails unless the page has drawn spikes by the end."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(
            [*CHROMIUM, f"--user-data-dir={profile}", "about:blank"], stderr=subprocess.DEVNULL
        ) as chromium,
    ):
        try:
            sleep(SETTLING_S)
            with attached(Path(profile)) as page:
                page.goto(url)
                expect(page.locator("#raster-note")).to_contain_text("0 spikes", timeout=60_000)
            sleep(1)
            yield
            with attached(Path(profile)) as page:
                expect(page.locator("#raster-note")).to_have_text(re.compile("^[1-9]"))
        finally:
            chromium.terminate()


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
