"""Each NIR node type, against NumPy."""

import h5py
import nir
import numpy as np
import pytest
from nir_graphs import (
    Maker,
    Simulation,
    answers,
    assert_same,
    chain,
    groups,
    imported,
    try_import,
    written,
)

ELEMENTWISE = ["Scale", "Delay", "Threshold", "I", "LI", "CubaLI", "IF", "LIF", "CubaLIF"]


def check(server, folder, model, rows, **options):
    network = imported(server, written(folder, model, **options))
    assert_same(answers(network, rows), Simulation(model).run(input=rows))
    return network


@pytest.mark.parametrize("kind", ELEMENTWISE)
def test_elementwise(server, tmp_path, kind):
    make = Maker(ELEMENTWISE.index(kind))
    model = chain([3], fc=make.affine(20, 3), node=make.elementwise(kind, 20))
    rows = make.rows(3)
    network = check(server, tmp_path, model, rows)
    network.reset()
    assert_same(answers(network, rows), Simulation(model).run(input=rows))


@pytest.mark.parametrize("compression", [None, "gzip", "lzf"])
def test_weights_in_many_chunks(server, tmp_path, compression):
    make = Maker(0)
    model = chain([300], fc=nir.Linear(make.between(-1, 1, (170, 300))))
    check(server, tmp_path, model, make.rows(300), compression=compression)


def test_a_stack_of_matrices(server, tmp_path):
    make = Maker(0)
    stack = nir.Affine(make.between(-1, 1, (2, 3, 4)), make.between(-1, 1, (2, 3)))
    check(server, tmp_path, chain([2, 4], fc=stack), make.rows(2, 4))


@pytest.mark.parametrize(
    ("size", "kernel", "stride", "padding", "dilation", "sets"),
    [
        ((9,), (3,), 2, 1, 1, 1),
        ((9,), (4,), 1, "same", 1, 2),
        ((9,), (2,), 3, "valid", 2, 1),
        ((6, 7), (3, 2), (2, 1), (1, 2), (1, 2), 2),
        ((6, 7), (2, 4), 1, "same", (3, 1), 1),
        ((6, 7), (3, 3), 2, "valid", 1, 4),
    ],
)
def test_convolution(server, tmp_path, size, kernel, stride, padding, dilation, sets):
    make = Maker(1)
    weight, bias = make.between(-1, 1, (8, 4 // sets, *kernel)), make.between(-1, 1, 8)
    kind, declared = (nir.Conv1d, size[0]) if len(size) == 1 else (nir.Conv2d, size)
    conv = kind(declared, weight, stride, padding, dilation, sets, bias)
    model = chain([4, *size], spikes=make.elementwise("IF", 4, *size), conv=conv)
    check(server, tmp_path, model, make.rows(4, *size))


@pytest.mark.parametrize("kind", [nir.SumPool2d, nir.AvgPool2d])
def test_pool_and_flatten(server, tmp_path, kind):
    make = Maker(2)
    model = chain(
        [2, 5, 7],
        pool=kind(np.array([2, 3]), np.array([2, 3]), np.array([1, 1])),
        leak=make.elementwise("LI", 2, 3, 3),
        rows=nir.Flatten(np.array([2, 3, 3]), 1, -1),
        flat=nir.Flatten(np.array([2, 9]), 0, 1),
        fc=make.affine(3, 18),
    )
    network = check(server, tmp_path, model, make.rows(2, 5, 7))
    assert [name for name, _ in groups(network)] == ["input", "pool", "leak", "output"]


def firing_steps(network, value, steps):
    return (np.flatnonzero(answers(network, np.full((steps, 1), value))) + 1).tolist()


def unit_neuron():
    return chain([1], cell=nir.IF(np.ones(1), np.ones(1)))


def test_a_neuron_fires_only_above_its_threshold(server, tmp_path):
    network = imported(server, written(tmp_path, unit_neuron()), "--dt-ms", 1000)
    assert firing_steps(network, 0.0625, 20) == [17]
    step = imported(server, written(tmp_path, chain([1], step=nir.Threshold(np.array([0.5])))))
    above = np.nextafter(np.float32(0.5), np.float32(1))
    assert answers(step, [[0.5], [above], [0.4], [0.4]]).ravel().tolist() == [0, 1, 0, 0]


def test_a_file_without_v_reset_resets_to_zero(server, tmp_path):
    path = written(tmp_path, unit_neuron())
    with h5py.File(path, "r+") as file:
        del file["node/nodes/cell/v_reset"]
    assert firing_steps(imported(server, path, "--dt-ms", 1000), 0.75, 7) == [2, 4, 6]


def test_a_graph_made_for_unit_steps_is_pointed_out(server, tmp_path):
    path = written(tmp_path, unit_neuron())
    done, network = try_import(server, path)
    assert "node `cell` (IF)" in done.stderr and "--dt-ms 1000 --replace" in done.stderr
    assert firing_steps(network, 3000, 9) == [4, 8]
    done = server.cli("import", path, "--network", network.name, "--dt-ms", 1000, "--replace")
    assert done.returncode == 0 and "silent" not in done.stderr
    assert firing_steps(network, 0.75, 4) == [2, 4]


def test_one_parameter_serves_every_neuron(server, tmp_path):
    make = Maker(3)
    cell = nir.LIF(*(np.array([value]) for value in (3e-4, 2.0, 0.1, 0.7)))
    check(server, tmp_path, chain([3], fc=make.affine(5, 3), cell=cell), make.rows(3))


def test_the_tick_of_an_existing_network_holds(server, tmp_path):
    make = Maker(4)
    delay = nir.Delay(np.array([1e-4, 2e-4]))
    model = chain([2], wait=delay, leak=make.elementwise("LI", 2), sum=make.elementwise("I", 2))
    network = server.client.create_network("fine", dt_ms=0.05)
    done = server.cli("import", written(tmp_path, model), "--network", "fine")
    assert done.returncode == 0 and "rounded" not in done.stderr, done.stderr
    rows = make.rows(2)
    assert_same(answers(network, rows), Simulation(model, dt=5e-5).run(input=rows))


def test_spikes_are_recorded_and_neurons_can_be_cut(server, tmp_path):
    make = Maker(5)
    model = chain([3], fc=make.affine(6, 3), cell=make.elementwise("LIF", 6), out=make.affine(2, 6))
    network = imported(server, written(tmp_path, model))
    assert groups(network) == [("input", "linear"), ("cell", "nir_lif"), ("output", "linear")]
    network.pass_values("input", np.ones(3))
    spikes = network.run(ticks=30, record="cell").spikes["cell"]
    ticks, cells = np.nonzero(Simulation(model).run(["cell"], input=np.ones((31, 3)))[1:])
    assert len(cells) > 10 and spikes.indices.tolist() == cells.tolist()
    np.testing.assert_allclose(spikes.times_ms, (ticks + 2) * 0.1)
    network.terminate("cell")
    assert (answers(network, make.rows(3)) == model.nodes["out"].bias).all()
