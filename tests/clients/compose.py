"""Starts and stops the compose files of deploy/, under a project name of its own."""

import json
import os
import secrets
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Only turns a hang into a failure.
PATIENCE_S = 300


def run(command: list[str], check: bool = True, **options) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options
    )
    assert done.returncode == 0 or not check, f"{shlex.join(command)}\n{done.stderr}"
    return done


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


class Compose:
    """COMPOSE names the command (default `docker compose`). The image must be built already."""

    def __init__(self, *files: str, suffix: str = "", **settings: str) -> None:
        self.token = secrets.token_hex(16)
        self.project = os.environ.get("COMPOSE_PROJECT_NAME", "neurond-clients") + suffix
        self.files, self.settings = files or ["compose.yaml"], settings

    def __call__(
        self, *arguments: str, token: str | None = None, **options
    ) -> subprocess.CompletedProcess[str]:
        program = shlex.split(os.environ.get("COMPOSE", "docker compose"))
        project = [*(f"--file={ROOT / 'deploy' / file}" for file in self.files), "-p", self.project]
        settings = {"NEUROND_TOKEN": self.token if token is None else token, "NEUROND_PORT": "0"}
        return run(
            [*program, *project, *arguments], env=os.environ | settings | self.settings, **options
        )

    def up(self, *arguments: str) -> None:
        self("up", "--detach", "--no-build", *arguments)
        wait_until("every container is healthy", self.is_healthy)

    def is_healthy(self) -> bool:
        return all(each["State"]["Health"]["Status"] == "healthy" for each in self.containers())

    def containers(self, *services: str) -> list[dict]:
        """What `docker inspect` says of each."""
        ids = self("ps", "--all", "--quiet", *services).stdout.split()
        return json.loads(run(["docker", "inspect", *ids]).stdout)

    def address(self, service: str) -> str:
        """Where the service's first container is published on the host."""
        [port] = self.containers(service)[0]["NetworkSettings"]["Ports"]["50051/tcp"]
        return f"{port['HostIp']}:{port['HostPort']}"
