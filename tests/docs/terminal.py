"""Follows a page's steps as a reader would, but with programs that are built already."""

import os
import re
import shlex
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

from commands import ROOT, path_with, run, serving
from pages import agrees

PAGE_ADDRESS = "127.0.0.1:50051"

# Every command that would build or install: what runs in its place, and what runs the original.
STAND_INS = {
    "cargo run --release -- ": ("neurond ", "the release binary of NEUROND_IMAGE"),
    "cargo test\n": ("\n", "left to `.ci/run rust`"),
    "cargo install --path . --locked\n": ("\n", "NEUROND_BINARY; left to `.ci/run install`"),
    "pip install ./clients/python\n": ("\n", "the installed client; left to `.ci/run python`"),
    " up -d --build ": (" up -d --no-build ", "NEUROND_IMAGE, which `.ci/run clients` builds"),
}


def needs_image(steps):
    """A debug binary takes over a minute for what the README runs in release mode."""
    return any(re.search("docker compose|cargo run --release", step.code) for step in steps)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Terminal(ExitStack):
    """A shell in a scratch folder. Its exports and functions last from one block to the next."""

    def __init__(self, folder, replaced):
        super().__init__()
        self.folder, self.replaced = folder, replaced
        for name in ("examples", "deploy"):
            shutil.copytree(ROOT / name, folder / name)
        (folder / "bin").mkdir()
        (folder / "shell-state").touch()
        # Nothing listens there until a page starts something, so no other server is ever called.
        self.address = f"127.0.0.1:{free_port()}"
        self.settings = {"PATH": path_with(folder / "bin")}
        self.settings["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

    def use_binary(self):
        (self.folder / "bin/neurond").symlink_to(Path(os.environ["NEUROND_BINARY"]).resolve())
        self.settings["NEUROND_SERVER"] = self.address

    def use_image(self):
        """COMPOSE names the program behind `docker compose`, as in tests/clients."""
        image, compose = os.environ["NEUROND_IMAGE"], os.environ.get("COMPOSE", "docker compose")
        self.settings |= {
            "COMPOSE_PROJECT_NAME": os.environ.get("COMPOSE_PROJECT_NAME", "neurond") + "-manual",
            "NEUROND_IMAGE": image,
            "NEUROND_PORT": self.address.rpartition(":")[2],
        }
        examples = shlex.quote(f"{self.folder}/examples:/examples:ro")
        self.shell(f"""
            neurond() {{ command docker run --rm --volume {examples} {shlex.quote(image)} "$@"; }}
            docker() {{ [[ $1 == compose ]] && command {compose} "${{@:2}}"; }}
        """)
        self.callback(
            self.shell, "NEUROND_TOKEN=unused docker compose -f deploy/compose.yaml down --volumes"
        )

    def shell(self, script):
        exported = re.findall(r"\bexport (\w+)=", script)
        keep = "".join(["declare -f;", *(f"declare -p {name};" for name in exported)])
        script = f"source ./shell-state\n{script}\n{{ {keep} }} >>shell-state"
        return run("bash", "-euo", "pipefail", "-c", script, cwd=self.folder, **self.settings)

    def follow(self, step):
        """Runs a step, checks the output that it states, and returns what it printed."""
        if step.language == "python":
            printed = run(sys.executable, "-c", step.code, cwd=self.folder, **self.settings)
        else:
            printed = self.enter_commands(step.code)
        if step.stated is not None:
            assert agrees(printed, step.stated), f"{step.code}\nprints\n{printed}"
        return printed

    def enter_commands(self, script):
        for original, (stand_in, reason) in STAND_INS.items():
            if original in script:
                script = script.replace(original, stand_in)
                self.replaced[original.strip()] = reason
        unknown = re.search(r"\b(cargo|pip) .*|.*--build.*", script)
        assert not unknown, f"`{unknown[0]}` builds or installs; add it to STAND_INS"
        script, serve, rest = script.replace(PAGE_ADDRESS, self.address).partition("neurond serve")
        printed = self.shell(script)
        if serve:
            assert len(rest.splitlines()) == 1, "`neurond serve` never returns, so it must be last"
            server = serving(serve + rest, self.folder, PATH=self.settings["PATH"])
            self.address = self.settings["NEUROND_SERVER"] = self.enter_context(server)
        return printed
