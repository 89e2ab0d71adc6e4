import errno
import gzip
import json
import resource
from pathlib import Path

import numpy as np
import polars as pl
import pysam
import pytest
from polars.testing import assert_frame_equal

from metalloy import InputError
from metalloy.formats import bgzf
from metalloy.formats.atomic import atomic_path
from metalloy.formats.chromosomes import normal_chromosome, normal_name, sort_by_position
from metalloy.formats.table_text import format_rows
from metalloy.formats.tables import TableWriter, read_sidecar, scan_table, write_table


def results(rows, longest=3_000_000):
    random = np.random.default_rng(1)
    frame = pl.DataFrame(
        {
            "chromosome": random.choice(["1", "2", "10", "X", "scaffold_9"], rows),
            "base_pair_location": random.integers(1, longest, rows),
            "beta": random.normal(size=rows),
            "marker": [f"{row:07}" for row in range(rows)],
            "n": random.integers(0, 2**40, rows),
            "p_value": random.random(rows) ** 20,
        }
    )
    return sort_by_position(frame)


def test_numbers_read_like_printf_over_the_whole_range():
    random = np.random.default_rng(2)
    values = random.integers(0, 2**64, 20_000, np.uint64).view(np.float64)
    ordinary = random.normal(size=20_000) * 10.0 ** random.integers(-7, 10, 20_000)
    powers = 10.0 ** np.arange(-323, 309)
    edges = [5e-324, 1.7976931348623157e308, 0.999999999, 99999999.7, 120, 0.5, np.inf, -np.inf]
    values = np.concatenate([values[np.isfinite(values)], ordinary, powers, edges, [0.0]])
    text, _ = format_rows(pl.DataFrame({"x": values}))
    assert bytes(text).decode().split() == [f"{value:.8g}" for value in values]


def test_missing_values_and_awkward_text():
    frame = pl.DataFrame(
        {"a": ["x\ty\r\n", None, 'é"', ""], "b": [np.nan, None, -0.0, 2.0], "c": [1, None, -3, 0]}
    )
    text, _ = format_rows(frame)
    assert bytes(text).decode() == 'x y  \tNA\t1\nNA\tNA\tNA\né"\t0\t-3\n\t2\t0\n'


@pytest.mark.parametrize("name", ["a[1].tsv.gz", "a.tsv"])
@pytest.mark.parametrize("rows", [0, 300])
def test_round_trip(tmp_path, name, rows):
    frame = results(300).head(rows)
    write_table(frame, tmp_path / name, {"n": np.int64(4), "source": Path("/private/x.bed")})
    assert_frame_equal(scan_table(tmp_path / name).collect(), frame, rel_tol=1e-7, abs_tol=0)
    expected = {"format_version": 1, "rows": rows, "n": 4, "source": "x.bed"}
    assert expected.items() <= read_sidecar(tmp_path / name).items()


def test_a_table_reads_without_its_sidecar(tmp_path):
    frame = results(300)
    write_table(frame, tmp_path / "a.tsv.gz")
    (tmp_path / "a.tsv.gz.json").unlink()
    assert_frame_equal(scan_table(tmp_path / "a.tsv.gz").collect(), frame)


def test_bytes_depend_on_neither_threads_nor_batches(tmp_path):
    frame = results(40_000)
    write_table(frame, tmp_path / "a.gz")
    with TableWriter(tmp_path / "b.gz", threads=3) as writer:
        for batch in frame.iter_slices(3_001):
            writer.write(batch)
    for suffix in ("gz", "gz.tbi", "gz.json"):
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


@pytest.mark.parametrize(("longest", "suffix"), [(3_000_000, "tbi"), (2_000_000_000, "csi")])
def test_htslib_finds_every_region_through_the_index(tmp_path, longest, suffix):
    frame = results(40_000, longest)
    unplaced = frame.head(2).with_columns(chromosome=None, base_pair_location=None)
    path = tmp_path / "a.tsv.gz"
    write_table(pl.concat([frame, unplaced], how="vertical_relaxed"), path, threads=2)
    random = np.random.default_rng(3)
    with pysam.TabixFile(str(path), index=f"{path}.{suffix}") as table:
        for (name,), rows in frame.group_by("chromosome", maintain_order=True):
            assert len(list(table.fetch(name))) == rows.height
            for start in random.choice(rows["base_pair_location"], 10):
                stop = start + random.integers(longest // 50)
                found = [line.split("\t")[3] for line in table.fetch(name, start - 1, stop)]
                inside = rows.filter(pl.col("base_pair_location").is_between(start, stop))
                assert found == inside["marker"].to_list()


@pytest.mark.parametrize("order", ["marker", "base_pair_location"])
def test_a_failure_keeps_the_old_table_and_leaves_nothing(tmp_path, order):
    write_table(results(10), tmp_path / "a.gz")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match="sorted"):
        write_table(results(500).sort(order), tmp_path / "a.gz")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_running_out_of_room_is_a_clear_error(tmp_path):
    frame = results(5_000)
    format_rows(frame.head(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"a\.gz: cannot be written.*Free some space"):
            write_table(frame, tmp_path / "a.gz")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_atomic_path_blames_the_output_only_for_its_own_errors(tmp_path):
    with pytest.raises(InputError, match="No space"), atomic_path(tmp_path / "a"):
        raise OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(FileNotFoundError), atomic_path(tmp_path / "a"):
        (tmp_path / "input").read_text()
    with pytest.raises(InputError, match="folder"), atomic_path(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_truncated_and_newer_tables_are_refused(tmp_path):
    path = tmp_path / "a.gz"
    write_table(results(10), path)
    Path(f"{path}.json").write_text(json.dumps({"metalloy_version": "9", "format_version": 9}))
    with pytest.raises(InputError, match="Upgrade"):
        scan_table(path)
    path.write_bytes(path.read_bytes().removesuffix(bgzf.END_MARKER))
    with pytest.raises(InputError, match="truncated"):
        scan_table(path)


def test_incompressible_blocks_fit():
    noise = np.random.default_rng(4).bytes(200_000)
    assert gzip.decompress(b"".join(bgzf.compress(noise))) == noise


def test_chromosome_names_and_order():
    given = ["chr10", "02", "23", "chrM", "PAR1", "y", "chrUn_1", "Chr1", "27", None]
    normal = ["10", "2", "X", "MT", "X", "Y", "chrUn_1", "1", "27", None]
    frame = pl.DataFrame({"chromosome": given, "base_pair_location": range(10)})
    frame = frame.with_columns(chromosome=normal_chromosome(pl.col("chromosome")))
    assert frame["chromosome"].to_list() == normal
    assert [normal_name(name) for name in given[:-1]] == normal[:-1]
    ordered = ["1", "2", "10", "X", "X", "Y", "MT", "27", "chrUn_1", None]
    assert sort_by_position(frame)["chromosome"].to_list() == ordered
