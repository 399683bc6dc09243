"""A real `neurond serve` on loopback. NEUROND_BINARY is the program."""

import json
import os
import subprocess

import pytest


@pytest.fixture
def serve():
    """Starts a server with the given token, or none if that is empty, and returns its address."""
    servers = []

    def start(token):
        command = [os.environ["NEUROND_BINARY"], "serve", "--in-memory", "--log-format=json"]
        settings = {"NEUROND_LISTEN": "127.0.0.1:0"} | ({"NEUROND_TOKEN": token} if token else {})
        server = subprocess.Popen(command, env=settings, stderr=subprocess.PIPE, text=True)
        servers.append(server)
        return json.loads(next(line for line in server.stderr if '"listening"' in line))["address"]

    yield start
    for server in servers:
        server.kill()
        server.communicate()
