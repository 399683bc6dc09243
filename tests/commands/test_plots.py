"""`neurond run --plot` and `neurond plot`."""

import json
import signal
from pathlib import Path

import pytest
from figures import SVG, columns, line, load, panels, part, parts, spike_times, texts
from pytest import approx

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(cli, source, *flags):
    if isinstance(source, list):
        source = cli.write("steps.json", json.dumps({"commands": source}))
    cli("run", source, "--plot", "out.svg", *flags)
    return load(cli.folder / "out.svg")


def plot(cli, *arguments):
    cli("plot", *arguments, "-o", "out.svg")
    return load(cli.folder / "out.svg")


def test_xor_shows_its_rows_and_its_signed_weights_by_layer(cli):
    figure = run(cli, EXAMPLES / "xor.yaml")
    assert panels(figure) == ["trace", "trace", "graph"]
    times, values = zip(*line(parts(figure, "trace")["Output of y"], "y"), strict=True)
    assert times == approx([0, 0.1, 0.1, 0.2, 0.3, 0.3, 0.4], abs=0.001)
    assert values == approx([0, 0, 1, 1, 1, 0, 0], abs=0.01)
    assert columns(figure) == [{"x[0]", "x[1]"}, {"hidden[0]", "hidden[1]"}, {"y"}]
    assert list(parts(figure, "inhibitory")) == ["hidden[1] → y: -1"]
    assert sorted(texts(part(figure, "weights"))) == ["-1"] + ["1"] * 5
    paths = [edge.find(f"{SVG}path") for edge in parts(figure, "edge").values()]
    assert [len({path.get(key) for path in paths}) for key in ("stroke", "marker-end")] == [2, 2]


def test_spikes_and_rates_lie_where_the_axes_say(cli):
    figure = run(cli, EXAMPLES / "coincidence.yaml", "--spikes", "spikes.csv")
    assert panels(figure) == ["raster", "rates", "graph"]
    rates = line(part(figure, "rates"), "ears")
    bins = zip(rates[::2], rates[1::2], strict=True)
    assert sum(2 * hz * (end - start) / 1000 for (start, hz), (end, _) in bins) == approx(10, 0.01)
    cli("plot", "spikes.csv")
    for drawn in figure, load(cli.folder / "spikes.svg"):
        assert spike_times(drawn, "detector") == approx([10.6, 71.1], abs=0.02)
    assert panels(plot(cli, "spikes.csv", "--panels", "rates,graph,raster")) == ["rates", "raster"]


def test_trials_lie_end_to_end_and_probes_have_units(cli):
    source = {"name": "s", "model": "spike_source", "spike_times": [{"times_ms": [3]}]}
    trial = {"run": {"duration_ms": 10, "probes": [{"neurons": "n[2,0]", "variable": "V_m"}]}}
    cell = {"name": "n", "model": "iaf_psc_exp", "count": 3}
    figure = run(cli, [{"spawn": source}, {"spawn": cell}, trial, {"reset": {}}, trial])
    assert spike_times(figure, "s") == approx([3, 13], abs=0.01)
    assert spike_times(figure, "n") == []
    trace = part(figure, "trace")
    assert "V_m (mV)" in texts(trace) and list(parts(trace, "line")) == ["n[2]", "n[0]"]
    assert line(trace, "n[0]")[-1] == approx((20, -70), abs=0.05)


def steady(name):
    """Its neurons fire at 100 Hz, one of them in each ms."""
    trains = [{"index": at, "times_ms": list(range(at + 1, 301, 10))} for at in range(10)]
    return {"spawn": {"name": name, "model": "spike_source", "count": 10, "spike_times": trains}}


def test_rates_are_of_the_neurons_that_were_recorded_at_the_time(cli):
    first, second = ({"run": {"duration_ms": 100, "record": [name]}} for name in "ab")
    lesion = {"terminate": {"neurons": ["a[0:5]"]}}
    rates = part(run(cli, [steady("a"), steady("b"), first, second, lesion, first]), "rates")
    for name, spans in [("a", [(0, 100), (200, 300)]), ("b", [(100, 200)])]:
        times, values = zip(*line(rates, name), strict=True)
        assert values == approx([100] * len(values), rel=0.01)
        assert all(any(low - 1 < time < high + 1 for low, high in spans) for time in times)


@pytest.mark.parametrize("tick_ms", [1, 0.2])
def test_a_steady_rate_does_not_ripple_with_the_ticks(cli, tick_ms):
    ticks = range(1, round(100 / tick_ms) + 1)
    rows = [f"{tick * tick_ms:.1f},g,{index}\n" for tick in ticks for index in range(100)]
    figure = plot(cli, cli.write("steady.csv", "time_ms,group,index\n" + "".join(rows)))
    rates = [hz for _, hz in line(part(figure, "rates"), "g")]
    assert rates == approx([1000 / tick_ms] * len(rates), rel=0.01)


def test_a_fork_is_told_from_its_original_and_a_failure_spares_the_spike_file(cli, name):
    fork = {"fork_network": {"name": f"{name}-fork"}}
    runs = [{"run": {"duration_ms": 1}}, {"run": {"duration_ms": 1, "network": f"{name}-fork"}}]
    file = cli.write("fork.json", json.dumps({"commands": [steady("a"), fork, *runs]}))
    summary = json.loads(cli("run", file, "--spikes", "spikes.csv", "--json"))
    assert [group["group"] for group in summary["groups"]] == ["a", f"{name}-fork:a"]
    expected = f"time_ms,group,index\n1,a,0\n1,{name}-fork:a,0\n"
    faulty = cli.write("faulty.json", json.dumps({"commands": [{"spawn": {"model": "none"}}]}))
    cli("run", faulty, "--spikes", "spikes.csv", "--replace", status=1)
    assert (cli.folder / "spikes.csv").read_text() == expected


def test_ctrl_c_before_any_time_has_passed_brings_back_a_replaced_network(cli, network):
    network.spawn("precious")
    # At this pace, the first tick takes 100 s.
    steps = [{"spawn": {"name": "new"}}, {"read": {"neurons": ["new"]}}]
    steps += [{"start": {"speed": 1e-6}}, {"run": {"duration_ms": 1}}]
    file = cli.write("slow.json", json.dumps({"commands": steps}))
    with cli.start("run", file, "--replace") as process:
        assert process.stdout.readline().startswith("0 ms")
        process.send_signal(signal.SIGINT)
        assert "is back" in process.communicate(timeout=60)[1] and process.returncode == 130
    assert [group.name for group in network.describe().groups] == ["precious"]


def test_ctrl_c_draws_what_has_run(cli):
    cell = {"name": "n", "model": "iaf_psc_delta", "params": {"I_e": 1000}}
    probe = {"neurons": "n", "variable": "V_m", "interval_ms": 50}
    steps = [{"spawn": cell}, {"run": {"duration_ms": 1e9, "probes": [probe]}}]
    file = cli.write("endless.json", json.dumps({"commands": steps}))
    with cli.start("run", file, "--plot", "out.svg") as process:
        assert process.stdout.readline().startswith("50 ms")
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=60)[1] and process.returncode == 130
    figure = load(cli.folder / "out.svg")
    assert panels(figure) == ["raster", "rates", "trace", "graph"] and spike_times(figure, "n")


def test_a_long_trace_is_thinned_and_keeps_its_peak(cli):
    values = [0] * 8000
    values[4321] = 7
    feed = {"neurons": ["x"], "rows": len(values), "values": values, "read": ["x"]}
    figure = run(cli, [{"spawn": {"name": "x", "model": "linear"}}, {"pass": feed}])
    trace = parts(figure, "trace")["Output of x"]
    corners = line(trace, "x")
    assert len(corners) <= 3000 and any("Thinned" in text for text in texts(trace))
    assert max(corners, key=lambda corner: corner[1]) == approx((432.1, 7), abs=0.3)


@pytest.mark.parametrize(("neurons", "way"), [(1000, "neurons"), (1, "spikes")])
def test_many_spikes_are_thinned_but_all_counted(cli, neurons, way):
    rows = (f"{(n + 1) / 100},g,{n % neurons}\n" for n in range(70_000))
    figure = plot(cli, cli.write("many.csv", "time_ms,group,index\n" + "".join(rows)))
    times = spike_times(figure, "g")
    assert 10_000 < len(times) <= 30_000 and min(times) < 1 and max(times) > 699
    (note,) = (text for text in texts(figure) if "Thinned" in text)
    assert f"1 in 4 {way}" in note and f"{len(times)} of 70000" in note
    rates = [hz for _, hz in line(part(figure, "rates"), "g")]
    assert rates == approx([100_000 / neurons] * len(rates), rel=0.01)


def test_a_spike_file_from_a_spreadsheet_is_read(cli):
    text = "\ufeffSpikes\r\nGroup;Index;Time (ms)\r\n'=a;1,0;2,5\r\n\r\n'=a;0;10\r\n"
    assert spike_times(plot(cli, cli.write("s.csv", text)), "=a") == approx([2.5, 10], abs=0.01)


def test_a_time_next_to_zero_is_drawn_at_zero(cli):
    figure = plot(cli, cli.write("s.csv", "time_ms,group,index\n5e-324,a,0\n"))
    assert spike_times(figure, "a") == approx([0], abs=0.01)


def test_a_graph_admits_the_edges_that_the_server_did_not_list(cli):
    spawns = [{"spawn": {"name": f"g{n}"}} for n in range(1000)]
    pairs = [(source, target) for source in range(15) for target in range(300, 1000)]
    connects = [{"connect": {"source": f"g{a}", "target": f"g{b}"}} for a, b in pairs]
    steps = [{"apply": {"commands": spawns + connects}}]
    figure = plot(cli, cli.write("many.json", json.dumps({"commands": steps})))
    assert "Edges from g14 and later groups may be missing." in texts(figure)


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("time_ms,group,index\n1,a,0\n2,a,1.5\n", [], ["line 3", "`1.5`", "whole number"]),
        ("time_ms,group,index\n-1,a,0\n", [], ["line 2", "negative"]),
        ("source,target,weight\na,b,1\n", [], ["`time_ms`", "neurond import"]),
        ("time_ms,group,index\n", [], ["nothing to draw"]),
        ("time_ms,group,index\n1,a,0\n", ["--panels", "traces"], ["`traces` needs"]),
        ("time_ms,group,index\n1,a,0\n", ["-o", "s.png"], [".svg or .dot"]),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(cli, text, flags, words):
    cli.write("s.svg", "as it was")
    error = cli("plot", cli.write("s.csv", text), *flags, status=1)
    assert all(word in error for word in words), error
    assert sorted(path.name for path in cli.folder.iterdir()) == ["s.csv", "s.svg"]
    assert (cli.folder / "s.svg").read_text() == "as it was"


def test_a_network_file_is_drawn_without_running_or_touching_the_server(cli, server):
    before = len(server.client.networks())
    text = (EXAMPLES / "lstm.yaml").read_text() + "  - run: {duration_ms: 1e9}\n"
    figure = plot(cli, cli.write("lstm.yaml", text), "--detail", "groups")
    expected = [{"x"}, set("ifog"), {"kept", "added"}, {"c"}, {"tanh_c"}, {"h"}]
    assert columns(figure) == expected
    assert "x → i: -0.3 to 0.8 (×4)" in parts(figure, "mixed")
    assert len(server.client.networks()) == before


def test_a_large_network_is_drawn_as_groups_and_its_clock_stays(cli, network):
    for group in "exc", "inh":
        cli("spawn", group, "--model", "iaf_psc_exp", "--count", 1500)
    cli("connect", "exc", "inh", "--in-degree", 2, "--weight", 16)
    cli("connect", "inh", "exc", "--total", 9, "--weight", -90)
    cli("plot", "groups.svg")
    edges = parts(load(cli.folder / "groups.svg"), "edge")
    assert list(edges) == ["exc → inh: 16", "inh → exc: -90 (×9)"]
    assert network.describe().time_ms == 0
    assert "neurond export" in cli("plot", "--detail", "neurons", status=1)
    assert "neurond ps" in cli("plot", "--network", "absent", status=1)


def test_one_dense_group_is_drawn_neuron_by_neuron(cli, network):
    labels = [f"n{index}" for index in range(100)]
    cli("spawn", "worm", "--labels", ",".join(labels))
    cli("connect", "worm[0:50]", "worm[50:100]", "--one-to-one")
    figure = plot(cli)
    assert list(parts(figure, "node")) == labels
    assert [path.get("class") for path in figure.iter(f"{SVG}path")].count("edge excitatory") == 50


def test_a_small_tangle_is_a_ring_with_heads(cli, network):
    cli("spawn", "n", "--count", 16)
    cli("connect", "n", "n", "--no-self", "--delay-ticks", 1, "--weight", -1)
    chords = [path for path in plot(cli).iter(f"{SVG}path") if path.get("class")]
    assert [path.get("marker-end") for path in chords] == ["url(#inhibitory)"] * 240


def test_names_stay_text(cli, network):
    name = '<b>&amp;"\\'
    cli("spawn", name)
    cli("spawn", "y\uffff")
    cli("connect", name, "y\uffff", "--weight", -2)
    assert columns(plot(cli)) == [{name}, {"y\ufffd"}]
    cli("plot", "graph.dot")
    edge = '"<b>&amp;amp;\\"\\\\" -> "y\ufffd" [label="-2", color="#0072b2", arrowhead=dot];'
    assert edge in (cli.folder / "graph.dot").read_text(encoding="utf-8")
