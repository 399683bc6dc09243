"""`cargo install` from the packaged crate and from a git URL, and then the README's examples.

The builds share CARGO_TARGET_DIR, or a temporary folder. NEUROND_INSTALL_DEBUG=1 adds `--debug`.
"""

import json
import math
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from commands import code_blocks, environment, path_with, run

README_ADDRESS = "127.0.0.1:50051"


class Installed(NamedTuple):
    programs: Path
    # The README and the examples that came with the source.
    source: Path


def packaged_crate(repository, folder):
    run("cargo", "package", "--locked", "--no-verify", "--target-dir", folder, cwd=repository)
    [crate] = folder.glob("package/neurond-*.crate")
    # With the crate's fixed dates, Cargo would take an earlier build for up to date.
    run("tar", "-xmf", crate, cwd=folder)
    return ["--path", folder / crate.stem], folder / crate.stem


def git_url(repository, folder):
    return ["--git", repository.as_uri(), "neurond"], repository


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return Path(os.environ.get("CARGO_TARGET_DIR") or tmp_path_factory.mktemp("target")).resolve()


@pytest.fixture(scope="module", params=[packaged_crate, git_url])
def installed(request, repository, target, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    flags, source = request.param(repository, folder)
    if os.environ.get("NEUROND_INSTALL_DEBUG") == "1":
        flags.append("--debug")
    flags += ["--locked", "--root", folder, "--target-dir", target]
    run("cargo", "install", *flags, cwd=folder)
    assert (folder / "bin/neurond").is_file()
    return Installed(folder / "bin", source)


def shell_block(installed, containing):
    blocks = code_blocks(installed.source / "README.md", "sh")
    return next(block for block in blocks if containing in block)


def test_the_first_example_fires_at_brunels_rate(installed, tmp_path):
    block = shell_block(installed, "examples/brunel.yaml")
    arguments = re.search(r"^(?:cargo run .*?--|neurond) (run .*)", block, re.MULTILINE)[1]
    shutil.copytree(installed.source / "examples", tmp_path / "examples")
    path = path_with(installed.programs)
    printed = run("bash", "-euc", f"neurond {arguments}", cwd=tmp_path, PATH=path)
    assert "12500 neurons, 15625000 synapses on 3 nodes" in printed
    assert 37 <= float(re.search(r"mean rate ([\d.]+) Hz", printed)[1]) <= 38


@contextmanager
def serving(installed, folder):
    """The README's server, but on a free port and with a data folder of its own."""
    command = re.search(r"^neurond serve.*", shell_block(installed, "neurond serve"), re.MULTILINE)
    settings = environment(
        PATH=path_with(installed.programs),
        NEUROND_LISTEN="127.0.0.1:0",
        NEUROND_DATA_DIR=folder,
        NEUROND_LOG_FORMAT="json",
    )
    options = {"cwd": folder, "env": settings, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-c", f"exec {command[0]}"], **options) as server:
        try:
            entry = next(line for line in server.stderr if '"listening"' in line)
            yield json.loads(entry)["address"]
        finally:
            server.kill()


def test_the_first_network_answers(installed, tmp_path):
    calls = shell_block(installed, "call Spawn")
    assert README_ADDRESS in calls
    with serving(installed, tmp_path) as address:
        printed = run("bash", "-euc", calls.replace(README_ADDRESS, address), cwd=tmp_path)
    # Only a whole reply begins in the first column.
    *_, passed = json.loads("[" + printed.replace("\n{", ",{") + "]")
    expected = pytest.approx([1 / (1 + math.exp(-0.5 * 0.5))])
    assert passed["outputs"] == [{"neurons": "n2", "values": expected}]
