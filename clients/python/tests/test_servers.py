"""Local servers, tokens and TLS."""

import json
import subprocess

import grpc
import pytest

import neurond
from neurond.local import find_binary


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
