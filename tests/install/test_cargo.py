"""`cargo install` from the packaged crate and from a git URL, and then the README's examples.

The builds share CARGO_TARGET_DIR, or a temporary folder. NEUROND_INSTALL_DEBUG=1 adds `--debug`.
"""

import math
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from commands import code_blocks, path_with, run, serving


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


def test_the_first_network_answers(installed, tmp_path):
    serve = re.search(r"^neurond serve.*", shell_block(installed, "neurond serve"), re.MULTILINE)[0]
    calls, path = shell_block(installed, "neurond spawn"), path_with(installed.programs)
    with serving(serve, tmp_path, PATH=path) as address:
        printed = run("bash", "-euc", calls, cwd=tmp_path, PATH=path, NEUROND_SERVER=address)
    [answer] = re.findall(r"^0\.1 ms +n2: (\S+)$", printed, re.MULTILINE)
    assert float(answer) == pytest.approx(1 / (1 + math.exp(-0.5 * 0.5)))
