"""What cannot be imported is named, and leaves nothing behind."""

import h5py
import nir
import numpy as np
import pytest
from nir_graphs import Maker, chain, graph, port, try_import, written


def refusal(server, path, *flags):
    done, network = try_import(server, path, *flags)
    assert done.returncode == 1, done.stderr
    assert network.name not in [it.network for it in server.client.networks()]
    return done.stderr


def specimen(folder):
    make = Maker(0)
    model = chain(
        [1, 4],
        conv=nir.Conv1d(4, make.between(0, 1, (1, 1, 3)), 1, "same", 1, 1, np.zeros(1)),
        fc=make.affine(3, 4),
        cell=make.elementwise("LIF", 3),
        wait=make.elementwise("Delay", 3),
    )
    return written(folder, model)


@pytest.mark.parametrize(
    ("field", "value", "node", "cause"),
    [
        ("cell/type", "Izhikevich", "`cell` (Izhikevich)", "not supported"),
        ("cell/v_min", np.zeros(3), "`cell` (LIF)", "`v_min` is not supported"),
        ("cell/tau", None, "`cell` (LIF)", "`tau` is missing"),
        ("cell/tau", np.zeros(3), "`cell` (LIF)", "must be positive"),
        ("cell/tau", np.full(3, 2e-5), "`cell` (LIF)", "--dt-ms the step that"),
        ("cell/r", np.ones(5), "`cell` (LIF)", "`r` has the shape [5]"),
        ("cell/r", "one", "`cell` (LIF)", "`r` must be one or more numbers"),
        ("cell/r", np.full(3, 1e35), "`cell` (LIF)", "params.r"),
        ("fc/weight", np.full((3, 4), np.inf), "`fc` (Affine)", "must be finite"),
        ("fc/weight", np.ones((3, 7)), "`fc` (Affine)", "node `conv` (Conv1d) gives [1, 4]"),
        ("fc/weight", np.ones(3), "`fc` (Affine)", "must be a matrix"),
        ("fc/bias", np.ones(2), "`fc` (Affine)", "for each row"),
        ("conv/stride", 2, "`conv` (Conv1d)", "needs a stride of 1"),
        ("conv/groups", 0, "`conv` (Conv1d)", "whole numbers from 1"),
        ("conv/padding", "full", "`conv` (Conv1d)", "`same` or `valid`"),
        ("conv/padding", 10**8, "`conv` (Conv1d)", "keep to 4000000"),
        ("wait/delay", np.full(3, 1e-6), "`wait` (Delay)", "choose a --dt-ms"),
        ("wait/delay", np.full(3, -1.0), "`wait` (Delay)", "0 or more"),
        ("input/shape", [2**30] * 3, "`input` (Input)", "use a smaller model"),
    ],
)
def test_a_bad_node_is_named(server, tmp_path, field, value, node, cause):
    path = specimen(tmp_path)
    with h5py.File(path, "r+") as file:
        nodes = file["node/nodes"]
        nodes.pop(field, None)
        if value is not None:
            nodes[field] = value
    message = refusal(server, path)
    assert node in message and cause in message, message


def test_bad_edges(server, tmp_path):
    pair = graph({"a": port(1), "b": port(1)}, [])
    for edge, cause in [(("input", "gone"), "`gone`"), (("input", "pair"), "has 2 Input nodes")]:
        path = written(tmp_path, graph({"input": port(1), "pair": pair}, [edge]))
        assert cause in refusal(server, path)


def test_a_small_file_cannot_claim_unbounded_memory(server, tmp_path):
    path = specimen(tmp_path)
    with h5py.File(path, "r+") as file:
        del file["node/nodes/fc/weight"]
        file.create_dataset("node/nodes/fc/weight", (10**6, 10**6), "f4", chunks=(10, 10))
    assert "`fc` (Affine): `weight`: the import would handle over" in refusal(server, path)
    path = specimen(tmp_path)
    with h5py.File(path, "r+") as file:
        file["node/nodes/again"] = file["node"]
    assert "16 levels of nesting" in refusal(server, path)


def test_damaged_files(server, tmp_path):
    path = specimen(tmp_path)
    whole = path.read_bytes()
    for content in [b"", b"source,target\n", whole[:100], whole[: len(whole) // 2]]:
        path.write_bytes(content)
        assert "write" in refusal(server, path)
    rng = np.random.default_rng(0)
    for _ in range(20):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.choice(np.flatnonzero(content), 4)] = rng.integers(0, 256, 4)
        path.write_bytes(content.tobytes())
        done, _ = try_import(server, path)
        assert done.returncode in (0, 1) and "panicked" not in done.stderr, done.stderr
