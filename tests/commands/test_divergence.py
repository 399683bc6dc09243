"""What `neurond train` leaves on a server when training diverges."""

import re

import pytest

NETWORK = """
commands:
  - spawn: {name: input, model: linear}
  - spawn: {name: output, model: linear}
  - connect: {source: input, target: output}
"""


@pytest.fixture
def diverge(cli):
    samples = cli.write("line.csv", "x,y\n1,2.5\n-1,-2.5\n")
    command = ["train", samples, "--file", cli.write("line.yaml", NETWORK), "--optimizer", "sgd"]
    return lambda rate, *flags: cli(*command, "--learning-rate", rate, *flags, status=1)


def test_a_new_network_keeps_its_last_good_epoch(diverge, server, name):
    error = diverge(1.5)
    kept = int(re.search(r"keeps the weights of epoch (\d+)", error)[1])
    assert f"`{name}` stays on the server" in error
    assert server.client.network(name).describe().trained_epochs == kept > 0


def test_a_new_network_without_a_good_epoch_is_deleted(diverge, server, name):
    assert "is deleted" in diverge(1e6)
    assert name not in [network.network for network in server.client.networks()]


def test_a_replaced_network_comes_back(diverge, network):
    network.spawn("precious")
    assert "is back" in diverge(1.5, "--replace")
    assert [group.name for group in network.describe().groups] == ["precious"]
