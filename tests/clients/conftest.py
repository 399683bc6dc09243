"""One compose cluster for all tests, entered at the coordinator and at a node."""

import pytest
from compose import Compose
from grpcurl import Grpcurl


@pytest.fixture(scope="session")
def compose(request):
    compose = Compose()
    try:
        compose.up()
        yield compose
    finally:
        if request.session.testsfailed:
            print(compose("logs", "--no-color", check=False).stdout)
        compose("down", "--volumes")


@pytest.fixture(scope="module", params=["coordinator", "node"])
def address(compose, request):
    return compose.address(request.param)


@pytest.fixture
def api(compose, address):
    """A client with the token. The networks that a test made are removed after it."""
    api = Grpcurl(address, compose.token)
    yield api
    for network in api("ListNetworks", {})["networks"]:
        api("DeleteNetwork", {"network": network["network"]})
