"""Edge lists and GraphML, as other programs and `neurond import` read them."""

import csv

import networkx
import neurond
import numpy as np
import pytest
from exporting import export, fresh, loaded, refusal, synapses

LABELS = ['a"b', "c,d", "<&>", "=1+1", "-x", "a;=2", "#x", "'q", "é😀"]


def mixed(server):
    network = fresh(server)
    named = network.spawn("named", "tanh", labels=LABELS, params={"bias": np.arange(9) / 10})
    cells = network.spawn("cells", "iaf_psc_exp", 9, params={"I_e": 400})
    lone = network.spawn("lone", "leaky", activation="relu", combine="max")
    kernel = {"input_shape": [3, 3], "kernel_shape": [3], "padding": [1]}
    network.connect(named, cells, convolution=kernel, weight=neurond.normal(0, 1))
    delays = neurond.uniform(0.1, 2)
    network.connect(cells, cells, total=90, weight=0.3, delay_ms=delays, stdp={"w_max": 2})
    network.connect(cells, lone, weight=1e-9)
    network.disconnect(named[0], cells)
    network.connect(lone, named[0], delay_ticks=3)
    network.terminate(cells[4])
    network.update(cells[5], silenced=True)
    return network


def rows(file):
    with file.open(newline="", encoding="utf-8") as text:
        header, *body = csv.reader(text)
    assert header == ["source", "target", "weight", "delay_ms"]
    return [(source, target, np.float32(w), float(delay)) for source, target, w, delay in body]


@pytest.mark.parametrize("cluster", ["server", "three_nodes"])
def test_an_edge_list_has_every_synapse_and_imports_back(request, tmp_path, cluster):
    server = request.getfixturevalue(cluster)
    network = mixed(server)
    file = export(server, network, tmp_path / "net.csv")
    assert sorted(rows(file)) == sorted(synapses(network))
    copy = synapses(loaded(server, "import", file, "--group", "all"))
    assert sorted((s[4:], t[4:], *rest) for s, t, *rest in copy) == sorted(synapses(network))


def test_an_imported_edge_list_gets_its_ids_back(server, tmp_path):
    original = tmp_path / "worm.csv"
    original.write_text("source,target,weight,delay_ms\nAVAL,007,0.1,0.3\n007,7,-2.5,1.5\n")
    file = export(server, loaded(server, "import", original), tmp_path / "again.csv")
    assert file.read_text() == original.read_text()


@pytest.mark.parametrize("name", ["=cmd", "+1", "-a", "@b", "#c", " d", "'e", "f;=1", "plain"])
def test_no_id_is_a_formula_and_none_merge(server, tmp_path, name):
    network = fresh(server)
    group = network.spawn(name, labels=[*LABELS, "x", "x ", "7.2E+17"])
    network.connect(group, group, delay_ticks=1)
    file = export(server, network, tmp_path / "net.csv")
    assert not any(cell.lstrip()[0] in "=+-@" for row in rows(file) for cell in row[:2])
    copy = loaded(server, "import", file).describe()
    assert (copy.neurons, copy.synapses) == (12, 144)


def test_neurons_without_synapses_are_reported(server, tmp_path):
    network = fresh(server)
    group = network.spawn("n", count=5)
    assert "no synapses" in refusal(server, network, tmp_path / "net.csv")
    assert len(networkx.read_graphml(export(server, network, tmp_path / "net.graphml"))) == 5
    network.connect(group[0], group[1])
    done = server.cli("export", tmp_path / "net.csv", "--network", network.name)
    assert "no synapse (3)" in done.stderr
    assert "2 neurons, 1 synapse" in done.stdout


def test_graphml_loads_in_networkx(three_nodes, tmp_path):
    network = mixed(three_nodes)
    graph = networkx.read_graphml(export(three_nodes, network, tmp_path / "net.graphml"))
    assert graph.is_directed()
    assert (graph.graph["name"], graph.graph["dt_ms"]) == (network.name, 0.1)
    assert len(graph) == network.describe().neurons
    for index, label in enumerate(LABELS):
        expected = {"group": "named", "index": index, "label": label, "model": "tanh"}
        assert graph.nodes[f"named/{label}"] == {**expected, "silenced": False, "bias": index / 10}
    assert graph.nodes["cells[5]"].items() >= {"silenced": True, "I_e": 400}.items()
    assert graph.nodes["lone"].items() >= {"activation": "relu", "combine": "max"}.items()
    edges = list(graph.edges(data=True))
    found = [(s, t, np.float32(it["weight"]), it["delay_ms"]) for s, t, it in edges]
    assert sorted(found) == sorted(synapses(network))
    for source, target, attributes in edges:
        assert attributes.get("plastic", False) == (source[:5] == target[:5] == "cells")


def test_text_that_xml_forbids_is_refused(server, tmp_path):
    network = fresh(server)
    network.spawn("n", labels=["a\uffff"])
    assert "XML forbids" in refusal(server, network, tmp_path / "net.graphml")
