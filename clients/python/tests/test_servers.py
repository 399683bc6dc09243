"""Local servers, tokens and TLS."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import pytest

import neurond
from neurond.local import find_binary

OWNER = """
import sys, neurond
with neurond.LocalServer(nodes=int(sys.argv[1])) as server:
    print(*(process.pid for process in server._logs), flush=True)
    sys.stdin.read()
"""
# Only turns a hang into a failure.
PATIENCE_S = 60


def test_nodes_are_ready_and_can_be_drained(monkeypatch):
    monkeypatch.setenv("NEUROND_NAME", "meant-for-another-cluster")
    with neurond.local_server(nodes=2) as client:
        first, second = (node.name for node in client.nodes())
        network = client.create_network("spread", placement="spread")
        assert network.spawn(count=1000).info.nodes == [first, second]
        client.drain(first)
        assert network.describe().nodes == [second]
        assert client.models()["izhikevich"].spiking


def test_a_server_that_cannot_start_says_why(tmp_path):
    with pytest.raises(FileNotFoundError, match="NEUROND_BINARY"):
        neurond.LocalServer(tmp_path / "absent")
    (tmp_path / "file").touch()
    with pytest.raises(RuntimeError, match="ended with status 1.*file"):
        neurond.LocalServer(data_dir=tmp_path / "file")


@contextmanager
def python_with_a_server(nodes):
    """Another Python, at the head of a process group, and the ids of its server's processes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", OWNER, str(nodes)]
    with subprocess.Popen(command, start_new_session=True, **pipes) as python:
        pids = [int(pid) for pid in python.stdout.readline().split()]
        try:
            assert len(pids) == 1 + nodes and all(map(is_running, pids))
            yield python, pids
        finally:
            for pid in filter(is_running, pids):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def is_running(pid):
    """An orphan that has ended stays listed, without a command line, until it is reaped."""
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("nodes", [0, 2])
def test_the_server_ends_when_python_is_killed(nodes):
    with python_with_a_server(nodes) as (python, pids):
        python.kill()
        deadline = time.monotonic() + PATIENCE_S
        while any(map(is_running, pids)):
            assert time.monotonic() < deadline, "the server outlived Python"
            time.sleep(0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_server_is_outside_the_group_that_ctrl_c_reaches():
    with python_with_a_server(1) as (python, pids):
        assert python.pid not in map(os.getpgid, pids)


def test_a_token_guards_calls_and_streams(monkeypatch):
    token = "a-secret-of-this-test-alone"
    with neurond.local_server(nodes=1, token=token) as client:
        with neurond.Client(client.url, token="") as stranger:
            with pytest.raises(neurond.ServerError) as refusal:
                stranger.nodes()
            assert refusal.value.code == grpc.StatusCode.UNAUTHENTICATED
        monkeypatch.setenv("NEUROND_TOKEN", token)
        with neurond.Client(client.url) as member, member.session() as session:
            assert session.send({"spawn": {"count": 2}}).group.count == 2
            assert member.network().run(1).time_ms == pytest.approx(1)


def test_tls(tmp_path):
    certificate, key = tmp_path / "crt", tmp_path / "key"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=neurond"]
    make += ["-addext", "subjectAltName=DNS:hub", "-out", certificate, "-keyout", key]
    subprocess.run(make, check=True, capture_output=True)
    serve = [find_binary(), "serve", "--in-memory", "--listen=127.0.0.1:0", "--log-format=json"]
    serve += ["--tls-cert", certificate, "--tls-key", key]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, env={}) as server:
        try:
            entry = json.loads(next(line for line in server.stderr if "listening" in line))
            url = f"https://{entry['address']}"
            with neurond.Client(url, tls_ca=certificate, tls_name="hub") as client:
                assert "sigmoid" in client.models()
            with (
                neurond.Client(url, tls_name="hub", retry_s=0) as distrustful,
                pytest.raises(neurond.ServerError, match="UNAVAILABLE"),
            ):
                distrustful.models()
            with pytest.raises(ValueError, match="has no TLS"):
                neurond.Client(url.replace("https", "http"), tls_ca=certificate)
        finally:
            server.kill()


def test_the_default_address_is_the_command_lines(client, monkeypatch):
    monkeypatch.setenv("NEUROND_SERVER", client.url)
    with neurond.Client(token="") as found:
        assert found.url == client.url
        assert len(found.nodes()) == 2
