"""Gives each test a terminal, and ends the run with the commands that were not run as written."""

import pytest
from terminal import Terminal

REPLACED = pytest.StashKey[dict]()


@pytest.fixture
def terminal(request, tmp_path):
    with Terminal(tmp_path, request.config.stash.setdefault(REPLACED, {})) as terminal:
        if request.node.get_closest_marker("image"):
            terminal.use_image()
        else:
            terminal.use_binary()
        yield terminal


def pytest_terminal_summary(terminalreporter, config):
    for command, reason in config.stash.get(REPLACED, {}).items():
        terminalreporter.write_line(f"not run as written: `{command}`: {reason}")
