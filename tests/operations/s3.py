"""A real S3 server, SeaweedFS, behind a relay with which a test makes requests fail."""

import http.client
import json
import secrets
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from processes import PATIENCE_S, Process, free_ports

KEY_ID, SECRET = "neurond-tests", secrets.token_hex(20)
BUCKET = "networks"


def send(port: int, method: str, path: str, body=b"", headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.getheaders(), reply.read()


@contextmanager
def seaweed(folder: Path) -> Iterator[int]:
    """Gives the port. It checks signed requests, and lets the tests' own in unsigned."""
    keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
    rights = {"actions": ["Admin", "Read", "Write", "List"]}
    users = [{"name": "neurond", "credentials": keys} | rights, {"name": "anonymous"} | rights]
    (folder / "s3.json").write_text(json.dumps({"identities": users}))
    parts = ["s3", "master", "volume", "filer"]
    names = [f"{part}.port{kind}" for part in parts for kind in ["", ".grpc"]]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=."]
    flags += ["-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=32"]
    flags += ["-volume.minFreeSpace=256MiB", "-filer.localSocket=filer.sock"]
    flags += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]
    port = ports["s3.port"]

    def takes_objects() -> bool:
        with suppress(ConnectionError):
            send(port, "PUT", f"/{BUCKET}")
            return send(port, "PUT", f"/{BUCKET}/first", b"x" * 4096)[0] == 200
        return False

    env = {"HOME": str(folder)}
    try:
        with Process(folder / "log", "weed", "server", *flags, env=env) as process:
            process.wait_until("the S3 server takes objects", takes_objects)
            # A new server holds up its next write for longer than neurond waits for an answer.
            assert send(port, "PUT", f"/{BUCKET}/warm/up", bytes(50_000))[0] == 200
            yield port
    finally:
        for part in parts:
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(
                missing_ok=True
            )


class Store(ThreadingHTTPServer):
    """One test's prefix, and the relay through which neurond reaches it.

    `meddle(method, path, forward)` gives the answer to each request, or None to hang up.
    """

    # neurond makes more requests at once than the default backlog of 5 admits.
    request_queue_size = 64

    def __init__(self, upstream: int) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream, self.prefix = upstream, secrets.token_hex(4)
        self.url = f"s3://{BUCKET}/{self.prefix}"
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        self.tls = None
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def secure(self, certificate: Path, key: Path) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.env["AWS_ENDPOINT_URL"] = f"https://127.0.0.1:{self.server_port}"

    def get_request(self):
        connection, peer = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, peer

    def mend(self) -> None:
        self.meddle = lambda method, path, forward: forward()

    def ask(self, method: str, path: str, body=b"") -> bytes:
        status, _, answer = send(self.upstream, method, f"/{BUCKET}{path}", body)
        assert status == 200, answer
        return answer

    def get(self, key: str) -> bytes:
        return self.ask("GET", quote(f"/{self.prefix}/{key}"))

    def put(self, key: str, content: bytes) -> None:
        self.ask("PUT", quote(f"/{self.prefix}/{key}"), content)

    def objects(self, listing: str = "list-type=2") -> list[str]:
        found = ElementTree.fromstring(self.ask("GET", f"?{listing}")).findall(".//{*}Key")
        ours = [key.text for key in found if key.text.startswith(f"{self.prefix}/")]
        return sorted(key.partition("/")[2] for key in ours)

    def unfinished(self) -> list[str]:
        return self.objects("uploads")


class Relay(BaseHTTPRequestHandler):
    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = self.server.upstream, self.command, self.path, body, dict(self.headers)
        if answer := self.server.meddle(self.command, self.path, lambda: send(*request)):
            status, headers, content = answer
            with suppress(ConnectionError):
                self.send_response_only(status)
                for name, value in headers:
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
