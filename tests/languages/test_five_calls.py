"""The Go and C++ clients, built by their READMEs' commands from the proto files alone."""

import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOKEN = "a-secret-of-this-test-alone"
# Only turns a hang into a failure.
PATIENCE_S = 600


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


EXPECTED = f"""\
Spawn: linear and sigmoid
Connect: 1 synapse
Stimulate: {sigmoid(2 * 1):.4f}
Pass: {sigmoid(2 * 0.25):.4f}
Terminate: 2 neurons and 1 synapse
"""


def readme_block(language, containing):
    readme = (ROOT / "clients" / language / "README.md").read_text()
    blocks = re.findall(r"^```\w+\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    [block] = [block for block in blocks if containing in block]
    return block


def build_script(language):
    """The README's commands with the linter, which needs the stubs that they generate."""
    generate = readme_block(language, "protoc -I")
    if language == "go":
        return generate + readme_block(language, "GO111MODULE=off") + "go vet main.go"
    return f"CXXFLAGS='-Wall -Wextra -Werror'\n{generate}"


@pytest.fixture(scope="module", params=["go", "cpp"])
def language(request):
    return request.param


@pytest.fixture(scope="module")
def client(language, tmp_path_factory):
    root = tmp_path_factory.mktemp(language)
    folder = root / "clients" / language
    folder.mkdir(parents=True)
    shutil.copytree(ROOT / "proto", root / "proto")
    [source] = (ROOT / "clients" / language).glob("main.*")
    shutil.copy(source, folder)
    command = ["bash", "-euc", build_script(language)]
    subprocess.run(command, cwd=folder, check=True, timeout=PATIENCE_S)
    return folder / "build/client"


def run(client, address, token):
    settings = {"PATH": os.environ["PATH"], "NEUROND_TOKEN": token}
    options = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
    return subprocess.run([client, address], env=settings, check=False, **options)


@pytest.mark.parametrize("token", [TOKEN, ""], ids=["token", "open"])
def test_the_five_calls_give_their_values_on_every_run(client, serve, token):
    address = serve(token)
    for _ in range(2):
        done = run(client, address, token)
        assert (done.returncode, done.stdout) == (0, EXPECTED), done.stderr


def test_a_refusal_ends_the_client_with_the_servers_message(client, serve):
    done = run(client, serve(TOKEN), "another-secret")
    assert (done.returncode, done.stdout) == (1, "")
    assert "token" in done.stderr


def test_the_readme_shows_what_is_printed(language):
    assert readme_block(language, "$ build/client").partition("\n")[2] == EXPECTED
