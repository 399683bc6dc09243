"""Takes commands from the READMEs, and runs them as a user would."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Only turns a hang into a failure.
PATIENCE_S = 3600


def code_blocks(readme, language):
    return re.findall(rf"^```{language}\n(.*?)^```", readme.read_text(), re.DOTALL | re.MULTILINE)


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
