import grpc
import pytest
from numpy.testing import assert_array_equal

import neurond


@pytest.mark.parametrize("retry", [True, False])
def test_a_closed_loop_equals_the_same_calls(network, retry):
    cells = network.spawn("cells", "iaf_psc_exp", 3)
    drives = [[0, 900, 400 * step] for step in range(8)]
    expected = network.stimulate(cells, drives, duration_ms=10)[cells]
    assert expected.any()
    with network.closed_loop(cells, duration_ms=10, retry=retry) as loop:
        loop.reset()
        assert_array_equal([loop.step(drive)[0] for drive in drives], expected)
        assert loop.time_ms == pytest.approx(80)


def test_a_loop_goes_on_after_a_refusal(network):
    x, y = network.spawn("x", "linear", 3), network.spawn("y", "linear")
    network.connect(x, y, weight=2)
    with network.closed_loop(x, y, call="pass") as loop:
        with pytest.raises(neurond.ServerError) as refusal:
            loop.step([1, 2])
        assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT
        with pytest.raises(neurond.ServerError, match="no group .z"):
            loop.reward(1, "z")
        assert loop.step([1, 2, 3])[0].tolist() == [12]


def test_pipelined_answers_keep_their_order_past_a_refusal(client, network):
    spawn = {"spawn": {"network": network.name}}
    with client.session() as session:
        runs = session.send_all([{"run": {"network": network.name, "duration_ms": 1}}] * 3)
        assert [run.time_ms for run in runs] == pytest.approx([1, 2, 3])
        with pytest.raises(neurond.ServerError, match="absent"):
            session.send_all([spawn, {"reset": {"network": "absent"}}, spawn])
        assert session.send({"get_network": {"network": network.name}}).neurons == 2


def test_commands_mean_what_they_do_in_a_network_file(network):
    a, b = (network.spawn(name, "linear", 3) for name in "ab")
    ends = {"source": a, "target": b}
    made, _ = network.apply([{"connect": ends | {"one_to_one": None}}, {"reset": None}])
    assert made.synapses == 3
    with pytest.raises(ValueError, match="`probability` and `in_degree` exclude each other"):
        network.apply([{"connect": ends | {"probability": 0.1, "in_degree": 1}}])
