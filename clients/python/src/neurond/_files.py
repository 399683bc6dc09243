"""Streams a network's whole state to and from a file."""

import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from neurond._transport import Transport, identify
from neurond.v1.network_pb2 import LoadNetworkRequest, Network, SaveNetworkRequest

_CHUNK_BYTES = 1 << 20


def save(transport: Transport, request: SaveNetworkRequest, path: Path) -> None:
    """Writes beside the file and renames, so that the file is whole or as it was."""
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")

    def download() -> None:
        with partial.open("wb") as file:
            for reply in transport.networks.SaveNetwork(request, metadata=transport.metadata):
                file.write(reply.chunk)

    try:
        transport.retry(download)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load(transport: Transport, settings: LoadNetworkRequest, path: Path) -> Network:
    identify(settings)

    def messages(file: BinaryIO) -> Iterator[LoadNetworkRequest]:
        yield settings
        # The server may refuse, and the file be closed, before all is read.
        while not file.closed and (chunk := file.read(_CHUNK_BYTES)):
            yield LoadNetworkRequest(chunk=chunk)

    def upload() -> Network:
        with path.open("rb") as file:
            return transport.networks.LoadNetwork(messages(file), metadata=transport.metadata)

    return transport.retry(upload)
