"""The connection to a cluster, and the calls that are not about one network."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from neurond import _files
from neurond._messages import build, enum_value
from neurond._transport import FilePath, Transport, open_channel
from neurond.network import Network
from neurond.session import Session
from neurond.v1 import cluster_pb2, network_pb2, neuron_pb2


class Client(AbstractContextManager["Client"]):
    """A connection to a coordinator or any node. It may be shared between threads.

    `url` defaults to NEUROND_SERVER or else 127.0.0.1:50051, and `token` to NEUROND_TOKEN, as on the
    command line. TLS is used for `https://`, or with `tls_ca` or `tls_name`.
    A call is retried for `retry_s` while the server is unavailable, and arrays of more than
    `chunk_bytes` go in several messages.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        tls_ca: FilePath | None = None,
        tls_name: str | None = None,
        retry_s: float = 30,
        chunk_bytes: int = 32 << 20,
    ) -> None:
        if url is None:
            url = os.environ.get("NEUROND_SERVER") or "127.0.0.1:50051"
        self.url = url
        token = os.environ.get("NEUROND_TOKEN") if token is None else token
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("the token is not printable ASCII; remove any line break from it")
        channel = open_channel(url, tls_ca, tls_name)
        self._transport = Transport(url, channel, token, retry_s, chunk_bytes)

    def network(self, name: str = "default") -> Network:
        """The network of that name. This makes no call, and so does not make the network."""
        return Network(self._transport, name)

    def create_network(
        self,
        name: str,
        *,
        dt_ms: float | None = None,
        seed: int | None = None,
        placement: Literal["auto", "spread"] = "auto",
        ephemeral: bool = False,
    ) -> Network:
        """Makes an empty network."""
        fields = {"network": name, "dt_ms": dt_ms, "seed": seed, "ephemeral": ephemeral}
        fields["placement"] = enum_value(network_pb2.Placement, placement)
        request = build(network_pb2.CreateNetworkRequest, fields)
        made = self._transport.call(self._transport.networks.CreateNetwork, request)
        return self.network(made.network)

    def load(
        self, path: FilePath, name: str = "", *, replace: bool = False, ephemeral: bool = False
    ) -> Network:
        """Makes a network from a saved file, by default under the name in the file."""
        request = network_pb2.LoadNetworkRequest(network=name, replace=replace, ephemeral=ephemeral)
        return self.network(_files.load(self._transport, request, Path(path)).network)

    def networks(self) -> list[network_pb2.Network]:
        """Every network, in order of name, without its groups."""
        request = network_pb2.ListNetworksRequest()
        pages = self._transport.pages(self._transport.networks.ListNetworks, request)
        return [network for page in pages for network in page.networks]

    def checkpoints(self, network: str = "") -> list[network_pb2.CheckpointInfo]:
        """The checkpoints of one network, or of all."""
        request = network_pb2.ListCheckpointsRequest(network=network)
        pages = self._transport.pages(self._transport.networks.ListCheckpoints, request)
        return [checkpoint for page in pages for checkpoint in page.checkpoints]

    def models(self) -> dict[str, neuron_pb2.Model]:
        """The neuron models, with their parameters, by name."""
        request = neuron_pb2.ListModelsRequest()
        reply = self._transport.call(self._transport.neurons.ListModels, request)
        return {model.name: model for model in reply.models}

    def nodes(self) -> list[cluster_pb2.Node]:
        """The connected nodes, in order of name."""
        request = cluster_pb2.ListNodesRequest()
        return list(self._transport.call(self._transport.cluster.ListNodes, request).nodes)

    def drain(self, node: str) -> None:
        """Moves every neuron off a node, and returns when it hosts none."""
        request = cluster_pb2.DrainNodeRequest(node=node)
        self._transport.call(self._transport.cluster.DrainNode, request)

    def session(self) -> Session:
        """A stream that pipelines commands for any networks."""
        return Session(self._transport)

    def close(self) -> None:
        self._transport.channel.close()

    def __exit__(self, *exception: object) -> None:
        self.close()
