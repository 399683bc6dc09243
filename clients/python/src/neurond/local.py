"""A private server on loopback, as child processes."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from neurond._transport import FilePath
from neurond.client import Client

T = TypeVar("T")
_START_TIMEOUT_S = 30
_POLL_S = 0.01


@contextmanager
def local_server(
    binary: FilePath | None = None,
    *,
    nodes: int = 0,
    threads: int | None = None,
    token: str = "",
    data_dir: FilePath | None = None,
) -> Iterator[Client]:
    """Starts a `LocalServer`, gives a client of it, and ends both afterwards."""
    with (
        LocalServer(binary, nodes=nodes, threads=threads, token=token, data_dir=data_dir) as server,
        Client(server.url, token=token) as client,
    ):
        yield client


class LocalServer(AbstractContextManager["LocalServer"]):
    """One `neurond serve`, or a coordinator and `nodes` node processes, ready when this returns.

    The binary is `binary`, NEUROND_BINARY or `neurond` on the PATH. `threads` is each node's.
    Nothing is stored without a `data_dir`, and a `port` of 0 is any free one.
    """

    def __init__(
        self,
        binary: FilePath | None = None,
        *,
        nodes: int = 0,
        threads: int | None = None,
        token: str = "",
        data_dir: FilePath | None = None,
        port: int = 0,
    ) -> None:
        if nodes < 0:
            raise ValueError(f"nodes is {nodes}; give a number of node processes, or 0 for none")
        self._binary, self._token = find_binary(binary), token
        self._logs: dict[subprocess.Popen[bytes], Path] = {}
        self._cleanup = ExitStack()
        self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        if threads is None and nodes:
            threads = max(1, (os.cpu_count() or 1) // nodes)
        node_flags = [] if threads is None else [f"--threads={threads}"]
        role = ["coordinator"] if nodes else ["serve", *node_flags]
        storage = "--in-memory" if data_dir is None else f"--data-dir={os.fspath(data_dir)}"
        try:
            log = self._launch(*role, storage, f"--listen=127.0.0.1:{port}")
            address = self._wait_for(lambda: _listening_address(log))
            self.url, self.port = f"http://{address}", int(address.rpartition(":")[2])
            for _ in range(nodes):
                self._launch("node", f"--coordinator={self.url}", *node_flags)
            with Client(self.url, token=token) as client:
                self._wait_for(lambda: len(client.nodes()) >= max(1, nodes))
        except BaseException:
            self.close()
            raise

    def _launch(self, *arguments: str) -> Path:
        # Every flag has a variable, and those meant for another cluster must not reach this one.
        env = {key: value for key, value in os.environ.items() if not key.startswith("NEUROND_")}
        if self._token:
            env["NEUROND_TOKEN"] = self._token
        log = self._folder / f"{len(self._logs)}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                # The pipe closes however Python ends, even by `kill -9`.
                [self._binary, *arguments, "--exit-with-stdin", "--log-format=json"],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                env=env,
                # Or Ctrl-C, which a prompt or a notebook survives, would stop the server too.
                start_new_session=True,
            )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        self._logs[process] = log
        return log

    def _wait_for(self, ready: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not (result := ready()):
            for process, log in self._logs.items():
                if (status := process.poll()) is not None:
                    said = log.read_text(errors="replace").strip()
                    raise RuntimeError(f"{self._binary} ended with status {status}: {said}")
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"{self._binary} was not ready in {_START_TIMEOUT_S} s; check that it is neurond"
                )
            time.sleep(_POLL_S)
        return result

    def close(self) -> None:
        """Kills the processes. All that was acknowledged is in `data_dir` already."""
        self._cleanup.close()

    def __exit__(self, *exception: object) -> None:
        self.close()


def find_binary(binary: FilePath | None = None) -> str:
    """The path of the server's program: `binary`, NEUROND_BINARY or `neurond` on the PATH."""
    wanted = os.fspath(binary or os.environ.get("NEUROND_BINARY") or "neurond")
    if (found := shutil.which(wanted)) is None:
        raise FileNotFoundError(
            f"there is no program `{wanted}`; install the server with `cargo install`, "
            "or give its path as `binary` or in NEUROND_BINARY"
        )
    return found


def _listening_address(log: Path) -> str | None:
    *whole_lines, _ = log.read_text(errors="replace").split("\n")
    for line in whole_lines:
        if line.startswith("{") and '"listening"' in line:
            entry = json.loads(line)
            return str(entry.get("fields", entry)["address"])
    return None
