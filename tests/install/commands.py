"""Takes commands from the manual, and runs them as a user would."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
# Only turns a hang into a failure.
PATIENCE_S = 3600
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str


def blocks_in(markdown):
    return [Block(*found) for found in FENCED.findall(markdown)]


def code_blocks(page, language):
    return [block.text for block in blocks_in(page.read_text()) if block.language == language]


def environment(**settings):
    """This one's, without what could lead to another copy of neurond or to another server."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NEUROND_", "PYTHONPATH"))
    }
    return inherited | {name: str(value) for name, value in settings.items()}


def path_with(folder):
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def run(*command, cwd, **settings):
    """What a command that must succeed prints."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
    done = subprocess.run(command, cwd=cwd, env=environment(**settings), check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@contextmanager
def serving(command, folder, **settings):
    """Runs a page's `neurond serve` on a free port and a data folder of its own: its address."""
    env = environment(
        NEUROND_LISTEN="127.0.0.1:0", NEUROND_DATA_DIR=folder, NEUROND_LOG_FORMAT="json", **settings
    )
    options = {"cwd": folder, "env": env, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-c", f"exec {command}"], **options) as server:
        try:
            entry = next(line for line in server.stderr if '"listening"' in line)
            yield json.loads(entry)["address"]
        finally:
            server.kill()
