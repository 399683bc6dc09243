"""Clusters of real processes, whose ports and logs the tests can reach."""

import http.client
import json
import os
import subprocess
import time
from pathlib import Path

import neurond
import pytest

BINARY = os.environ.get("NEUROND_BINARY", str(Path(__file__).parents[2] / "target/debug/neurond"))


def eventually(condition):
    for _ in range(3000):
        if result := condition():
            return result
        time.sleep(0.01)
    raise AssertionError("it never happened")


class Process:
    def __init__(self, log, *arguments):
        self.log = log
        command = [BINARY, *arguments, "--listen=127.0.0.1:0", "--log-format=json"]
        with log.open("w") as file:
            self.child = subprocess.Popen([*command, "--log-level=debug"], stderr=file)
        self.address = self.logged(message="listening")["address"]

    def lines(self, **fields):
        *whole, _ = self.log.read_text().split("\n")
        return [line for line in map(json.loads, whole) if fields.items() <= line.items()]

    def logged(self, **fields):
        return eventually(lambda: self.lines(**fields))[0]

    def http(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.address, timeout=60)
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, path, body, named)
        return connection.getresponse()


@pytest.fixture
def start(tmp_path):
    """Starts a coordinator and nodes, and gives them in that order."""
    processes = []

    def cluster(nodes, token=""):
        secrets = [f"--token={token}", "--read-token=looker"] if token else []
        leading = ["coordinator", f"--data-dir={tmp_path}/data", "--node-timeout=60"]
        processes.append(Process(tmp_path / "coordinator.log", *leading, *secrets))
        url = processes[0].address
        for number in range(1, nodes + 1):
            following = ["node", f"--coordinator={url}", f"--name=n{number}", "--threads=1"]
            processes.append(Process(tmp_path / f"{number}.log", *following, *secrets))
        with neurond.Client(url, token=token) as client:
            eventually(lambda: len(client.nodes()) == nodes)
        return processes

    yield cluster
    for process in processes:
        process.child.kill()
        process.child.wait()
