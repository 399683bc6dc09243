"""`fly_lif` against the same equations in Brian2, and the recipe for a whole brain."""

import csv
import json
import re
import runpy
import shlex
from pathlib import Path

import brian2 as b2
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
NEURONS, SOURCES, TICKS, DELAY_MS = 40, 20, 3000, 1.8
EQUATIONS = """
dv/dt = (-52 * mV - v + g) / (20 * ms) : volt (unless refractory)
dg/dt = -g / (5 * ms) : volt (unless refractory)
"""


def in_brian2(t_ref, source_ticks, feeding, recurrent):
    b2.prefs.codegen.target = "numpy"
    cells = b2.NeuronGroup(
        NEURONS,
        EQUATIONS,
        method="linear",
        threshold="v > -45 * mV",
        reset="v = -52 * mV; g = 0 * mV",
        refractory=t_ref * b2.ms,
    )
    cells.v = -52 * b2.mV
    # Brian2 stamps a spike with the start of its step, and neurond with the end.
    indices, ticks = np.nonzero(source_ticks)
    sources = b2.SpikeGeneratorGroup(SOURCES, indices, ticks * 0.1 * b2.ms)
    monitor = b2.SpikeMonitor(cells)
    network = b2.Network(cells, sources, monitor)
    for origin, weights in [(sources, feeding), (cells, recurrent)]:
        synapses = b2.Synapses(origin, cells, "w : volt", on_pre="g += w", delay=DELAY_MS * b2.ms)
        pre, post = np.nonzero(weights)
        synapses.connect(i=pre, j=post)
        synapses.w = weights[pre, post] * b2.mV
        network.add(synapses)
    network.run(TICKS * 0.1 * b2.ms)
    fired = np.rint(monitor.t / b2.ms * 10).astype(int) + 1
    return sorted(zip(fired.tolist(), monitor.i[:].tolist(), strict=True))


def connection(source, weights):
    pre, post = np.nonzero(weights)
    return {
        "source": source,
        "target": "cells",
        "pairs": {"sources": pre.tolist(), "targets": post.tolist()},
        "weight_from": {"list": {"values": weights[pre, post].tolist()}},
        "delay_ms": DELAY_MS,
    }


def spikes_of_cells(server, folder, commands):
    path, spikes = folder / "fly.json", folder / "spikes.csv"
    path.write_text(json.dumps({"dt_ms": 0.1, "placement": "spread", "commands": commands}))
    done = server.cli("run", path, "--replace", "--spikes", spikes)
    assert done.returncode == 0, done.stderr
    with spikes.open() as file:
        rows = [row for row in csv.DictReader(file) if row["group"] == "cells"]
    return [(round(float(row["time_ms"]) * 10), int(row["index"])) for row in rows]


@pytest.mark.parametrize("t_ref", [2.2, 0.0])
def test_every_spike_matches_with_input_that_arrives_while_refractory(three_nodes, tmp_path, t_ref):
    dice = np.random.default_rng(1)
    source_ticks = dice.random((SOURCES, TICKS)) < 0.015
    feeding = 0.275 * dice.integers(-10, 30, (SOURCES, NEURONS))
    recurrent = 0.275 * dice.integers(-20, 20, (NEURONS, NEURONS))
    times = [
        {"index": index, "times_ms": ((np.nonzero(ticks)[0] + 1) / 10).tolist()}
        for index, ticks in enumerate(source_ticks)
    ]
    cells = {"name": "cells", "model": "fly_lif", "count": NEURONS, "params": {"t_ref": t_ref}}
    commands = [
        {"spawn": {"name": "in", "model": "spike_source", "count": SOURCES, "spike_times": times}},
        {"spawn": cells},
        {"connect": connection("in", feeding)},
        {"connect": connection("cells", recurrent)},
        {"run": {"ticks": TICKS}},
    ]
    expected = in_brian2(t_ref, source_ticks, feeding, recurrent)
    assert len(expected) > 1000
    assert spikes_of_cells(three_nodes, tmp_path, commands) == expected


def test_a_stimulated_neuron_follows_its_events(server, tmp_path):
    params = {"poisson_rate": 150, "poisson_weight": 68.75, "t_ref": 0}
    commands = [
        {"spawn": {"name": "cells", "model": "fly_lif", "count": 1000, "params": params}},
        {"run": {"duration_ms": 1000}},
    ]
    # Events in one tick give one spike, and those in the tick of a spike are lost in its reset.
    chance = 1 - np.exp(-0.015)
    rate = len(spikes_of_cells(server, tmp_path, commands)) / 1000
    assert rate == pytest.approx(10_000 * chance / (1 + chance), abs=1.2)


def test_the_recipe_ranks_and_silences(server, tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/connectomes.md").read_text().partition("## The whole fly brain")[2]
    command, program = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "benches/peers/fly.py")["generate"]("connectivity.parquet", 0.01, seed=1)
    done = server.cli(*shlex.split(command.replace("\\\n", ""))[1:])
    assert "1386 neurons, 150920 synapses" in done.stdout, done.stderr
    exec(program.replace("Client()", f"Client({server.url!r})"), {})  # noqa: S102
    rates = np.array(re.findall(r"([\d.]+) Hz -> +([\d.]+) Hz", capsys.readouterr().out), float)
    assert len(rates) >= 10
    assert list(rates[:, 0]) == sorted(rates[:, 0], reverse=True)
    assert rates[0, 0] > 10
    assert rates[0, 1] == 0
