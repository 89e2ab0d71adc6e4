import numpy as np
import pandas as pd
import pytest

from metalloy import InputError
from metalloy.formats.tables import read_sidecar
from metalloy.steps import jobs, matching
from metalloy.steps.analysis import by_source
from metalloy.steps.api import set_up
from metalloy.steps.associate import associate
from metalloy.steps.gather import gather
from metalloy.steps.joint import fit_jointly
from tests.support.cohorts import read, simulate


@pytest.fixture
def study(tmp_path):
    """Two cohorts whose files each lack some variants, and their stored catalogues."""
    data = simulate(variants=14)
    data.variants.loc[9:, "chromosome"] = "10"
    data.genotypes[3] = 0
    first = np.arange(450) < 200
    beds = {
        "a": data.samples(first).rows(np.arange(1, 12)).bed(tmp_path / "a.bed"),
        "b": data.samples(~first).rows([0, 2, 3, 4, 5, 9, 11, 12, 13]).bed(tmp_path / "b.bed"),
    }
    analyses = set_up(beds, data.phenotypes, ["disease", "died"], exclude_regions="1:5000500")
    catalogues = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for source, catalogue in zip(by_source(analyses), catalogues, strict=True):
        jobs.write_catalogue(source, catalogue)
    return analyses, catalogues


def assert_same(first, second):
    pd.testing.assert_frame_equal(read(first), read(second), check_exact=True)
    assert read_sidecar(first) == read_sidecar(second)


@pytest.mark.parametrize("chunks", [3, 13])
def test_chunks_add_up_to_the_direct_result(study, tmp_path, monkeypatch, chunks):
    monkeypatch.setattr(matching, "_WINDOW_VARIANTS", 3)
    analyses, catalogues = study
    parts = []
    for chunk in range(chunks):
        parts += [tmp_path / f"assoc{chunk}", tmp_path / f"joint{chunk}"]
        jobs.assoc_chunk(analyses[:2], catalogues[0], chunk, chunks, parts[-2])
        jobs.joint_chunk(analyses, catalogues, chunk, chunks, parts[-1])
    outs = {("died", "a"): tmp_path / "a.tsv.gz", ("died", None): tmp_path / "joint.tsv.gz"}
    gather(parts, outs)

    associate([analyses[1]], [tmp_path / "direct.tsv.gz"])
    assert_same(outs["died", "a"], tmp_path / "direct.tsv.gz")
    fit_jointly(analyses, {"died": tmp_path / "direct.tsv.gz"})
    assert_same(outs["died", None], tmp_path / "direct.tsv.gz")
    assert list(read(outs["died", None]).marker) == [f"rs{j}" for j in range(14) if j not in (3, 5)]


@pytest.mark.parametrize("damage", ["cut", "altered"])
def test_a_damaged_chunk_is_removed_and_the_earlier_table_kept(study, tmp_path, damage):
    analyses, catalogues = study
    chunk, out = tmp_path / "chunk", tmp_path / "a.tsv.gz"
    jobs.assoc_chunk(analyses[:1], catalogues[0], 0, 1, chunk)
    gather([chunk], {("disease", "a"): out})
    earlier, content = out.read_bytes(), chunk.read_bytes()
    chunk.write_bytes(content[:-30] if damage == "cut" else content[:200] + b"!" + content[201:])
    with pytest.raises(InputError, match="chunk is damaged"):
        gather([chunk], {("disease", "a"): out})
    assert not chunk.exists() and out.read_bytes() == earlier
