"""Cycles, nesting, several ports, and NIR's published graphs."""

import itertools
import os
from pathlib import Path

import nir
import numpy as np
import pytest
from nir_graphs import (
    DT,
    Maker,
    Simulation,
    answers,
    assert_same,
    exit_port,
    graph,
    groups,
    imported,
    port,
    try_import,
    written,
)

PUBLISHED = os.environ.get("NEUROND_PUBLISHED_DATA")
needs_published = pytest.mark.skipif(not PUBLISHED, reason="NEUROND_PUBLISHED_DATA is not set")
NEURONS = ["Threshold", "LI", "CubaLI", "IF", "LIF", "CubaLIF"]


def path_of(*names):
    return list(itertools.pairwise(names))


def on_one_and_three(server, three_nodes, path, rows, *flags, read="output"):
    spread = imported(three_nodes, path, "--placement", "spread", *flags)
    assert len(spread.describe().nodes) == 3
    got = answers(imported(server, path, *flags), rows, read)
    assert got.tobytes() == answers(spread, rows, read).tobytes()
    return got


@pytest.mark.parametrize("seed", range(8))
def test_random_graph(server, three_nodes, tmp_path, seed):
    make, width = Maker(seed), 6
    rng, nodes, loops, edges, late = make.rng, {"input": port(width)}, {}, [], []
    for name in rng.permutation(9).astype(str).tolist():
        sources = rng.choice(list(nodes), min(len(nodes), rng.integers(1, 3)), replace=False)
        edges += [(str(source), name) for source in sources]
        kind = rng.choice([*NEURONS, "I", "Scale", "Delay", "Affine", "Affine"])
        nodes[name] = make.affine(width, width) if kind == "Affine" else make.elementwise(kind, 6)
        if kind in ("IF", "LIF", "CubaLIF") and rng.random() < 0.7:
            loops[f"{name}.back"] = make.affine(width, width)
            edges += path_of(name, f"{name}.back", name)
            late.append((name, f"{name}.back"))
    edges += [(name, "output") for name in nodes]
    model = graph({**nodes, **loops, "output": exit_port(width)}, edges)
    rng.shuffle(model.edges)
    rows = make.rows(width)
    got = on_one_and_three(server, three_nodes, written(tmp_path, model), rows)
    assert_same(got, Simulation(model, late=late).run(input=rows))


def test_nested_graphs_equal_the_flat_one(server, tmp_path):
    make = Maker(0)
    fc, out = make.affine(5, 3), make.affine(2, 5)
    cell, back = make.elementwise("CubaLIF", 5), make.affine(5, 5)
    ends = {"input": port(5), "output": exit_port(5)}
    loop = path_of("input", "cell", "back", "cell", "output")
    inner = nir.NIRGraph({**ends, "cell": cell, "back": back}, loop)
    middle = nir.NIRGraph({**ends, "rnn": inner}, path_of("input", "rnn", "output"))
    outer = {"input": port(3), "fc": fc, "out": out, "output": exit_port(2)}
    edges = path_of("input", "fc", "block", "out", "output")
    path = written(tmp_path, nir.NIRGraph({**outer, "block": middle}, edges))
    network = imported(server, path)
    assert [name for name, _ in groups(network)] == ["input", "block.rnn.cell", "output"]
    edges = path_of("input", "fc", "cell", "back", "cell", "out", "output")
    flat, rows = graph({**outer, "cell": cell, "back": back}, edges), make.rows(3)
    assert_same(answers(network, rows), Simulation(flat, late=[("cell", "back")]).run(input=rows))


def test_several_ports_lie_in_order_of_name(server, tmp_path):
    make = Maker(1)
    nodes = {"b": port(2), "a": port(3), "z": exit_port(4), "y": exit_port(2)}
    nodes |= {"fa": make.affine(4, 3), "fb": make.affine(4, 2), "cell": make.elementwise("IF", 4)}
    edges = [*path_of("a", "fa", "cell", "z"), *path_of("b", "fb", "cell"), ("b", "y")]
    flat, a, b = graph(nodes, edges), make.rows(3), make.rows(2)
    ends = {"i": port(3), "j": port(2), "k": exit_port(2), "l": exit_port(4)}
    edges = [("i", "all.a"), ("j", "all.b"), ("all.y", "k"), ("all.z", "l")]
    for model, last in [(flat, "z"), (graph({**ends, "all": flat}, edges), "l")]:
        done, network = try_import(server, written(tmp_path, model))
        assert f"output[2:6] is node `{last}`" in done.stderr
        expected = Simulation(flat).run(["y", "z"], a=a, b=b)
        assert_same(answers(network, np.hstack([a, b])), expected)


@pytest.mark.parametrize("steps", [1, 3])
def test_a_cycle_through_a_delay_takes_just_that_long(server, tmp_path, steps):
    nodes = {"input": port(1), "cell": nir.Threshold(np.array([0.5])), "output": exit_port(1)}
    nodes["wait"] = nir.Delay(np.array([steps * DT]))
    model = graph(nodes, path_of("input", "cell", "wait", "cell", "output"))
    fired = answers(imported(server, written(tmp_path, model)), np.eye(10, 1))
    assert np.flatnonzero(fired).tolist() == list(range(0, 10, steps))


def test_only_the_way_round_a_cycle_is_late(server, tmp_path):
    make = Maker(2)
    nodes = {"input": port(4), "output": exit_port(4), "mix": make.affine(4, 4)}
    nodes |= {"a": make.elementwise("LIF", 4), "b": make.elementwise("LI", 4)}
    edges = [*path_of("input", "a", "b", "output", "mix", "a"), ("input", "mix"), ("b", "b")]
    model, rows = graph(nodes, edges), make.rows(4)
    done, network = try_import(server, written(tmp_path, model))
    assert "`mix` (Affine): closes a cycle, so it reads node `output`" in done.stderr
    expected = Simulation(model, late=[("output", "mix"), ("b", "b")]).run(input=rows)
    assert_same(answers(network, rows), expected)


def test_loose_ends_are_ports(server, tmp_path):
    make = Maker(3)
    nodes = {"fc": make.affine(4, 3), "cell": make.elementwise("LIF", 4)}
    path, rows = written(tmp_path, graph(nodes, [("fc", "cell")])), make.rows(3)
    expected = Simulation(nir.read(path)).run(["output_cell"], input_fc=rows)
    assert_same(answers(imported(server, path), rows), expected)


def test_a_cycle_that_leads_nowhere_is_left_out(server, tmp_path):
    make = Maker(4)
    nodes = {"input": port(2), "output": exit_port(2), "idle": make.elementwise("LIF", 2)}
    model = graph(nodes, [("input", "output"), *path_of("input", "idle", "idle")])
    done, network = try_import(server, written(tmp_path, model))
    assert "`idle` (LIF): left out" in done.stderr
    assert [name for name, _ in groups(network)] == ["input", "output"]


@needs_published
def test_published_lif(server):
    folder = Path(PUBLISHED) / "nir/lif"
    inputs, potentials, _ = np.loadtxt(folder / "lif_norse.csv", delimiter=",").T
    network = imported(server, folder / "lif_norse.nir")
    assert np.flatnonzero(answers(network, inputs)).tolist() == [460, 510, 710, 760]
    network.reset()
    for start, end in itertools.pairwise([0, 300, 459, 461, 700, 1000]):
        answers(network, inputs[start:end])
        assert network.read("output", "V_m")[0] == pytest.approx(potentials[end - 1], abs=1e-7)


@needs_published
def test_published_cnn(server, three_nodes):
    path = Path(PUBLISHED) / "nir/cnn/cnn_sinabs.nir"
    rows = np.random.default_rng(0).poisson(0.15, (20, 2, 34, 34))
    got = on_one_and_three(server, three_nodes, path, rows, "--dt-ms", 1000)
    assert_same(got, Simulation(nir.read(path), dt=1.0).run(input=rows))
    assert "--dt-ms 1000" in try_import(server, path)[0].stderr


@needs_published
@pytest.mark.parametrize("name", ["bias_zero", "noBias_subtract"])
def test_published_rnn(server, three_nodes, name):
    path = Path(PUBLISHED) / f"nir/rnn/braille_noDelay_{name}.nir"
    model, late = nir.read(path), [("lif1.lif", "lif1.w_rec")]
    rows = np.random.default_rng(0).random((256, 12)) < 0.05
    for read in ["lif1.lif", "output"]:
        got = on_one_and_three(server, three_nodes, path, rows, read=read)
        assert_same(got, Simulation(model, late=late).run([read], input=rows))
    network = imported(server, path)
    network.update(["lif1.lif", "output"], params={"subtract": 1})
    assert_same(answers(network, rows), Simulation(model, late=late, subtract=True).run(input=rows))
