"""Parquet and gzipped edge lists, as pyarrow and gzip write them."""

import gzip
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# Neighbours that a double cannot tell apart.
A, B, C = 720575940621039145, 720575940621039146, 720575940621039147
COLUMNS = {"pre_root_id": [A, B, C], "post_root_id": [B, C, C], "syn_count": [3, -2, 8]}
EDGES = [(A, B, 3), (B, C, -2), (C, C, 8)]
CSV = "pre_root_id,post_root_id,syn_count\n" + "".join(f"{a},{b},{w}\n" for a, b, w in EDGES)


def imported(server, path, *flags):
    done = server.cli("import", path, "--network", "edges", "--group", "g", "--replace", *flags)
    assert done.returncode == 0, done.stderr
    found = server.client.network("edges").synapses()
    ids = ([int(name.removeprefix("g/")) for name in end] for end in (found.sources, found.targets))
    return list(zip(*ids, found.weights.tolist(), strict=True))


def refusal(server, path, *flags):
    done = server.cli("import", path, "--network", "refused", *flags)
    assert done.returncode == 1, done.stderr
    assert "refused" not in [network.network for network in server.client.networks()]
    return done.stderr


def parquet(folder, columns, **options):
    pq.write_table(pa.table(columns), folder / "edges.parquet", **options)
    return folder / "edges.parquet"


@pytest.mark.parametrize(
    "options",
    [{"compression": name} for name in ("none", "snappy", "gzip", "brotli", "zstd", "lz4")]
    + [{"row_group_size": 2}, {"data_page_version": "2.0", "use_dictionary": False}],
)
def test_long_ids_stay_exact_however_the_file_is_packed(server, tmp_path, options):
    assert imported(server, parquet(tmp_path, COLUMNS, **options)) == EDGES


@pytest.mark.parametrize("as_integers", [False, True])
@pytest.mark.parametrize(
    ("ids", "weights"),
    [
        (pa.uint64(), pa.int8()),
        (pa.string(), pa.float32()),
        (pa.decimal128(19, 0), pa.float64()),
        (pa.int64(), pa.decimal128(6, 2)),
        (pa.int64(), pa.string()),
    ],
)
def test_columns_of_any_plain_type(server, tmp_path, ids, weights, as_integers):
    columns = {
        name: pa.array(map(Decimal, values)).cast(kind)
        for (name, values), kind in zip(COLUMNS.items(), (ids, ids, weights), strict=True)
    }
    unused = {"position": [[1, 2], [], None], "neuropil": [None, "AL_L", None]}
    path = parquet(tmp_path, unused | columns, store_decimal_as_integer=as_integers)
    assert imported(server, path) == EDGES


def test_half_floats_and_decimals_are_numbers(server, tmp_path):
    ends, weights = {"pre": [1, 2, 3], "post": [2, 3, 1]}, ["-0.0625", "0", "10"]
    for column in (np.float16(weights), pa.array(map(Decimal, weights), pa.decimal128(6, 4))):
        path = parquet(tmp_path, ends | {"weight": column})
        assert imported(server, path, "--where=weight!=0") == [(1, 2, -0.0625), (3, 1, 10)]


def test_nested_columns_have_one_number_each(server, tmp_path):
    columns = {"at": [{"x": 0, "y": 0}], "pre": [1], "post": [2], "a": [3], "b": [4]}
    assert imported(server, parquet(tmp_path, columns), "--weight-column=4") == [(1, 2, 3)]


def test_an_empty_default_network_keeps_the_settings_that_no_flag_changes(server, tmp_path):
    network = server.client.create_network("default", dt_ms=1)
    done = server.cli("import", parquet(tmp_path, COLUMNS), "--network=default", "--seed=5")
    assert done.returncode == 0, done.stderr
    assert (network.describe().dt_ms, network.describe().seed) == (1, 5)


def test_unsigned_ids_keep_their_top_bit(server, tmp_path):
    columns = {"pre": pa.array([2**64 - 1], pa.uint64()), "post": pa.array([2**31], pa.uint32())}
    assert imported(server, parquet(tmp_path, columns)) == [(2**64 - 1, 2**31, 1)]


def test_the_fly_columns_with_a_scale_a_filter_and_parameters(server, tmp_path):
    dice = np.random.default_rng(1)
    sources, targets, counts = dice.integers([0, 0, -9], [50, 50, 9], (10_000, 3)).T
    names = ("Presynaptic_Index", "Postsynaptic_Index", "Excitatory x Connectivity")
    columns = dict(zip(names, (sources, targets, counts), strict=True))
    path = parquet(tmp_path, columns | {"Connectivity": abs(counts)}, row_group_size=6000)
    flags = ["--model=fly_lif", "--weight-scale=0.25", "--where=Connectivity>=5", "--param=t_ref=1"]
    kept = np.column_stack([sources, targets, counts / 4])[abs(counts) >= 5]
    assert sorted(imported(server, path, *flags)) == sorted(map(tuple, kept.tolist()))
    assert set(server.client.network("edges").read("g", "t_ref")) == {1}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pre_root_id": [1.0, float(B), 2.0]}, "row 2: the id `720575940621039100`"),
        ({"pre_root_id": pa.array([1, 2, 2**24], pa.float32())}, "row 3: the id"),
        ({"post_root_id": [B, None, C]}, "row 2: `720575940621039146 |  | -2` has no target"),
        ({"syn_count": [1, 2, None]}, "row 3: the cell in `syn_count` is empty"),
        ({"syn_count": [float("nan"), 2, 1]}, "row 1: `NaN` in `syn_count` is not a finite"),
        ({"pre_root_id": [[1], [2], [3]]}, "`pre_root_id` does not hold one number or text"),
        ({"weight": [[1], [2], [3]]}, "`weight` does not hold one number or text"),
        ({"pre_root_id": np.float16([1, 2, 2048])}, "row 3: the id"),
        ({"delay": [1, 0.01, 1]}, "row 2: delay"),
    ],
)
def test_a_bad_parquet_cell_is_named_by_its_row(server, tmp_path, changes, cause):
    assert cause in refusal(server, parquet(tmp_path, COLUMNS | changes))


def test_gzip_of_several_members_is_named_without_its_extensions(server, tmp_path):
    path = tmp_path / "brain.CSV.GZ"
    path.write_bytes(gzip.compress(CSV[:50].encode()) + gzip.compress(CSV[50:].encode()))
    assert imported(server, path) == EDGES
    assert "group `brain` (tanh) into network `brain`" in server.cli("import", path).stdout


def test_a_file_that_is_cut_short_or_misnamed_is_refused(server, tmp_path):
    packed, table = gzip.compress(CSV.encode()), parquet(tmp_path, COLUMNS).read_bytes()
    for name, content, cause in [
        ("a.csv.gz", packed[:-4], "not a whole gzip file"),
        ("a.csv.gz", CSV.encode(), "drop .gz"),
        ("a.csv", packed, "end its name with .gz"),
        ("a.parquet", table[:-4], "not a whole Parquet file"),
        ("a.parquet", CSV.encode(), "end its name with .csv"),
    ]:
        (tmp_path / name).write_bytes(content)
        assert cause in refusal(server, tmp_path / name)
