"""`pip install` into an empty environment, and then the client's first example.

NEUROND_BINARY is the server, which the example finds on the PATH.
"""

import os
import sys
from pathlib import Path

import pytest
from commands import code_blocks, path_with, run

PIP = [sys.executable, "-m", "pip"]


def wheel(repository, folder):
    run(*PIP, "wheel", "--no-deps", repository / "clients/python", cwd=folder)
    [built] = folder.glob("neurond-*.whl")
    return built


def git_url(repository, folder):
    return f"git+{repository.as_uri()}#subdirectory=clients/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_client_runs_the_first_example(source, repository, tmp_path):
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    package = source(repository, tmp_path)
    run(*PIP, "--python", python, "install", "--no-compile", package, cwd=tmp_path)
    (tmp_path / "venv/bin/neurond").symlink_to(Path(os.environ["NEUROND_BINARY"]).resolve())

    example = code_blocks(repository / "clients/python/README.md", "python")[0]
    printed = run(python, "-c", example, cwd=tmp_path, PATH=path_with(python.parent))
    assert printed == "[0. 1. 1. 0.]\n"
    [installed] = tmp_path.glob("venv/lib/*/site-packages/neurond")
    assert (installed / "py.typed").is_file() and (installed / "v1/neuron_pb2.pyi").is_file()
