"""Reads values back out of a figure, by way of its own axes."""

import re
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def load(path):
    return ElementTree.parse(path).getroot()


def parts(element, kind):
    """The groups of one class, by their titles."""
    groups = (g for g in element.iter(f"{SVG}g") if kind in g.get("class").split())
    return {g.find(f"{SVG}title").text: g for g in groups}


def part(element, kind):
    (only,) = parts(element, kind).values()
    return only


def panels(figure):
    return [g.get("class") for g in figure.findall(f"{SVG}g")]


def texts(element):
    return [text.text for text in element.iter(f"{SVG}text")]


def points(group):
    """The corners of a group's last path."""
    data = group.findall(f"{SVG}path")[-1].get("d")
    return [(float(x), float(y)) for x, y in re.findall(r"[ML]([-\d.]+) ([-\d.]+)", data)]


def axis(group, coordinate):
    """Maps a coordinate to a value, by the first and the last tick."""
    ticks = [t for t in group.findall(f"{SVG}text") if re.fullmatch(r"[-\d.e]+", t.text)]

    def place(tick):
        baseline = 0.35 * float(tick.get("font-size")) if coordinate == "y" else 0
        return float(tick.get(coordinate)) - baseline

    (a, low), (b, high) = ((place(tick), float(tick.text)) for tick in (ticks[0], ticks[-1]))
    return lambda at: low + (at - a) / (b - a) * (high - low)


def line(panel, name):
    """The times and values of a line's corners."""
    time, value = axis(part(panel, "time-axis"), "x"), axis(part(panel, "value-axis"), "y")
    return [(time(x), value(y)) for x, y in points(parts(panel, "line")[name])]


def spike_times(figure, group):
    raster = part(figure, "raster")
    time = axis(part(raster, "time-axis"), "x")
    return [time(x) for x, _ in points(parts(raster, "group")[group])]


def columns(figure):
    """The names of the graph's nodes, layer by layer."""
    layers = {}
    for name, node in parts(figure, "node").items():
        layers.setdefault(float(node.find(f"{SVG}rect").get("x")), set()).add(name)
    return [layers[x] for x in sorted(layers)]
