import pytest

import metalloy
from tests.support.cohorts import simulate


def test_a_part_is_not_split_over_its_own_genotypes(tmp_path):
    data = simulate()
    bed = data.bed(tmp_path / "study.bed")
    folders = metalloy.split(bed, data.phenotypes, "site", tmp_path, write_genotypes=True)
    part = folders["north"] / "genotypes.pgen"
    before = part.read_bytes()
    with pytest.raises(metalloy.InputError, match="is also an input"):
        metalloy.split(part, data.phenotypes[1:], "site", tmp_path, write_genotypes=True)
    assert part.read_bytes() == before
