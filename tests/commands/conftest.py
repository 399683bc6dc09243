"""A private server, and the binary's commands."""

import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1]))
from importers.conftest import BINARY, server  # noqa: F401


class Commands:
    """Runs the binary in a folder of its own, with the server and a network in its variables."""

    def __init__(self, folder, url, network):
        self.folder = folder
        self.variables = {**os.environ, "NEUROND_SERVER": url, "NEUROND_NETWORK": network}

    def start(self, *arguments, stdout=subprocess.PIPE, **variables):
        return subprocess.Popen(
            [BINARY, *map(str, arguments)],
            cwd=self.folder,
            env={**self.variables, **variables},
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *arguments, status=0, **variables):
        """The standard output of a success, or the standard error of a failure."""
        with self.start(*arguments, **variables) as process:
            out, err = process.communicate(timeout=120)
        assert process.returncode == status, err
        return err if status else out

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return name


@pytest.fixture
def name():
    return f"net-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def cli(server, name, tmp_path):  # noqa: F811
    return Commands(tmp_path, server.url, name)


@pytest.fixture
def network(server, name):  # noqa: F811
    """The network that `cli` calls."""
    network = server.client.create_network(name)
    yield network
    network.delete()
