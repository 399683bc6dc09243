"""Private servers, with both the Python client and the binary's commands."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import neurond
import pytest

BINARY = os.environ.get("NEUROND_BINARY", str(Path(__file__).parents[2] / "target/debug/neurond"))


@dataclass
class Server:
    client: neurond.Client

    @property
    def url(self):
        return self.client.url

    def cli(self, *arguments):
        command = [BINARY, *map(str, arguments), "--server", self.url]
        return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def server():
    with neurond.local_server(binary=BINARY) as client:
        yield Server(client)


@pytest.fixture(scope="module")
def three_nodes():
    with neurond.local_server(binary=BINARY, nodes=3) as client:
        yield Server(client)
