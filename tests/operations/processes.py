"""Real processes on loopback, which see none of the caller's settings."""

import json
import os
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import neurond
from neurond.local import find_binary

ROOT = Path(__file__).resolve().parents[2]
BINARY = find_binary()
# Only turns a hang into a failure.
PATIENCE_S = 60


def environment(settings: dict[str, str] | None) -> dict[str, str]:
    return {"PATH": os.environ["PATH"]} | (settings or {})


def run(*command, env=None, check=True, **options) -> subprocess.CompletedProcess[str]:
    command = list(map(str, command))
    options |= {"capture_output": True, "text": True, "timeout": PATIENCE_S}
    done = subprocess.run(command, env=environment(env), check=False, **options)
    assert done.returncode == 0 or not check, f"{shlex.join(command)}\n{done.stderr}"
    return done


def wait_until(what: str, condition: Callable):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return result


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Process(subprocess.Popen):
    """Logs to a file, and is killed at the end of its `with` block."""

    def __init__(self, log: Path, *command, env=None) -> None:
        self.log = log
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            super().__init__(
                list(map(str, command)), env=environment(env), cwd=log.parent, **streams
            )

    def __exit__(self, *exception) -> None:
        self.kill()
        self.wait()

    def wait_until(self, what: str, condition: Callable):
        def check():
            assert self.poll() is None, f"{self.args[0]} ended:\n{self.log.read_text()[-3000:]}"
            return condition()

        return wait_until(what, check)

    def address(self) -> str:
        """Where a neurond that logs JSON listens."""

        def logged():
            lines = self.log.read_text().split("\n")[:-1]
            return [json.loads(line)["address"] for line in lines if '"listening"' in line]

        return self.wait_until("it listens", logged)[0]


@contextmanager
def serve(folder: Path, *flags, env=None) -> Iterator[neurond.Client]:
    """A server on `folder`, which ends as by `kill -9`. Its client makes no retries."""
    flags = ["--listen=127.0.0.1:0", f"--data-dir={folder}", "--threads=1", *flags]
    flags += ["--log-format=json", "--log-level=trace"]
    with (
        Process(folder.with_suffix(".log"), BINARY, "serve", *flags, env=env) as process,
        neurond.Client(process.address(), token="", retry_s=0) as client,
    ):
        yield client
