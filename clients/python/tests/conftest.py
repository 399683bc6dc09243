"""One server with two node processes, shared by the tests that do not need their own."""

import pytest

import neurond


@pytest.fixture(scope="session")
def client():
    with neurond.local_server(nodes=2) as client:
        yield client


@pytest.fixture
def network(client, request):
    network = client.create_network(request.node.name, placement="spread")
    yield network
    network.delete()


@pytest.fixture
def chunked(client):
    """An empty network, through a client that cuts even small arrays into many messages."""
    with neurond.Client(client.url, token="", chunk_bytes=200) as small:
        network = small.create_network("chunked")
        yield network
        network.delete()
