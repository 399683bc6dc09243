"""Tokens guard the page, and other sites cannot drive the server."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import neurond
import pytest
from neurond.v1.neuron_pb2 import SpawnRequest
from playwright.sync_api import expect
from viewing import BINARY, build_xor, feed, press, value

FULL, READ_ONLY = "the-full-token", "the-read-only-token"
SPAWN = "/neurond.v1.NeuronService/Spawn"
POST = """([url, type, mode, bytes]) =>
    fetch(url, { method: "POST", mode, headers: { "content-type": type }, body: new Uint8Array(bytes) })
        .then((response) => response.text().then(() => response.type), () => "refused")"""


@pytest.fixture
def guarded(tmp_path):
    launcher = tmp_path / "neurond"
    launcher.write_text(f'#!/bin/sh\nNEUROND_READ_TOKEN={READ_ONLY} exec "{BINARY}" "$@"\n')
    launcher.chmod(0o700)
    with neurond.local_server(launcher, token=FULL, threads=1) as client:
        yield client


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "site.html").write_text("<!doctype html><title>Another site</title>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}/site.html"
        site.shutdown()


def give_token(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    press(page, "Use token")


def test_tokens_admit_looking_and_then_driving(page, guarded):
    network, urls = build_xor(guarded), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(guarded.url)
    expect(page.get_by_role("dialog")).to_contain_text("needs a token")
    give_token(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("refused that token")
    expect(page.locator("#sheet button, #nodes li")).to_have_count(0)

    give_token(page, READ_ONLY)
    expect(page.locator("#nodes")).to_contain_text("5 neurons")
    feed(page, "x[0]", "Pass", "1")
    expect(page.locator("#notice")).to_contain_text("this token may only read")
    assert network.describe().time_ms == 0

    press(page, "Token")
    give_token(page, FULL)
    page.reload()
    feed(page, "x[0]", "Pass", "1")
    expect(value(page, "y[0]")).to_have_text("1")
    assert page.context.cookies() == []
    assert page.evaluate("localStorage.length") == 0
    assert all(url.startswith(guarded.url) and FULL not in url for url in [*urls, page.url])


def test_another_site_cannot_drive_the_server(page, client, other_site):
    message = SpawnRequest(name="n").SerializeToString()
    frame = list(b"\0" + len(message).to_bytes(4, "big") + message)

    def spawn(content_type, mode):
        return page.evaluate(POST, [client.url + SPAWN, content_type, mode, frame])

    page.goto(other_site)
    assert spawn("application/grpc-web+proto", "cors") == "refused"
    # A browser sends this one without asking the server first.
    spawn("text/plain", "no-cors")
    assert client.network().describe().neurons == 0

    page.goto(client.url)
    assert spawn("application/grpc-web+proto", "cors") == "basic"
    assert client.network().describe().neurons == 1
