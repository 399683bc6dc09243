"""The channel to a server: its token and TLS, retries, and statuses as exceptions."""

import os
import secrets
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any, TypeVar

import grpc

from neurond.errors import ServerError
from neurond.v1.cluster_pb2_grpc import ClusterServiceStub
from neurond.v1.network_pb2_grpc import NetworkServiceStub
from neurond.v1.neuron_pb2_grpc import NeuronServiceStub

T = TypeVar("T")
FilePath = str | os.PathLike[str]
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.02, 0.5
_PING_MS = 15_000  # the pause between pings, and the wait for an answer
_PAGE_SIZE = 100_000  # the most that the server allows; it also keeps a page under 4 MiB


def open_channel(url: str, tls_ca: FilePath | None, tls_name: str | None) -> grpc.Channel:
    scheme, _, address = url.rstrip("/").rpartition("://")
    wants_tls = tls_ca is not None or tls_name is not None
    if scheme not in ("", "http", "https") or not address:
        raise ValueError(f"`{url}` is not a server's address; write it like http://127.0.0.1:50051")
    if scheme == "http" and wants_tls:
        raise ValueError(f"`{url}` has no TLS; write https://, or leave out tls_ca and tls_name")
    options: list[tuple[str, int | str]] = [
        # The server bounds its replies. One refused here would pass for a call without effect.
        ("grpc.max_receive_message_length", -1),
        # gRPC would otherwise wait up to two minutes before it dials a restarted server.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        # Calls have no deadline, so one to a host that has gone silent would never end.
        ("grpc.keepalive_time_ms", _PING_MS),
        ("grpc.keepalive_timeout_ms", _PING_MS),
        ("grpc.http2.ping_timeout_ms", _PING_MS),
        ("grpc.http2.max_pings_without_data", 0),
    ]
    if address.startswith(("127.", "localhost:", "[::1]")):
        options.append(("grpc.enable_http_proxy", 0))
    if scheme != "https" and not wants_tls:
        return grpc.insecure_channel(address, options)
    if tls_name is not None:
        options.append(("grpc.ssl_target_name_override", tls_name))
    roots = None if tls_ca is None else Path(tls_ca).read_bytes()
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(roots), options)


def identify(request: Any) -> None:
    """Gives a request id to a request that takes one, so that its retries take effect once."""
    if getattr(request, "request_id", None) == "":
        request.request_id = secrets.token_hex(16)


class Patience:
    """The retries of one call, for `retry_s` from its first failure."""

    def __init__(self, url: str, retry_s: float) -> None:
        self._url, self._retry_s = url, retry_s
        self._deadline: float | None = None
        self._pause_s = _FIRST_PAUSE_S

    def pause_or_raise(self, code: grpc.StatusCode, message: str) -> None:
        if code != grpc.StatusCode.UNAVAILABLE:
            raise ServerError(code, message) from None
        if self._deadline is None:
            self._deadline = time.monotonic() + self._retry_s
        if time.monotonic() >= self._deadline:
            cure = f"check that {self._url} is serving, and whether it expects TLS"
            raise ServerError(
                code, f"{message} (retried for {self._retry_s:g} s; {cure})"
            ) from None
        time.sleep(self._pause_s)
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)


class Transport:
    def __init__(
        self, url: str, channel: grpc.Channel, token: str | None, retry_s: float, chunk_bytes: int
    ) -> None:
        self.url, self.channel = url, channel
        self.retry_s, self.chunk_bytes = retry_s, chunk_bytes
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self.neurons = NeuronServiceStub(channel)
        self.networks = NetworkServiceStub(channel)
        self.cluster = ClusterServiceStub(channel)

    def patience(self) -> Patience:
        return Patience(self.url, self.retry_s)

    def retry(self, attempt: Callable[[], T]) -> T:
        patience = self.patience()
        while True:
            try:
                return attempt()
            except grpc.RpcError as error:
                patience.pause_or_raise(error.code(), error.details())

    def call(self, method: Any, request: Any) -> Any:
        identify(request)
        return self.retry(lambda: method(request, metadata=self.metadata))

    def pages(self, method: Any, request: Any) -> Iterator[Any]:
        request.page_size = _PAGE_SIZE
        while True:
            page = self.call(method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def stream(
        self, method: Any, request: Callable[[], Any]
    ) -> Generator[tuple[Any, bool], None, None]:
        """Yields each reply, and whether a retry came just before it. Closing cancels the call."""
        patience, retried = self.patience(), False
        while True:
            call = method(request(), metadata=self.metadata)
            try:
                for reply in call:
                    yield reply, retried
                    patience, retried = self.patience(), False
                return
            except grpc.RpcError as error:
                patience.pause_or_raise(error.code(), error.details())
                retried = True
            finally:
                call.cancel()
