"""What GT, DS and GP mean, in text and in htslib's BCF of the same text."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from metalloy import InputError
from metalloy.formats.genotypes import open_genotypes
from tests.support.genotypes import (
    HEADER,
    expected_counts,
    random_sites,
    read_all,
    record,
    vcf_lines,
    write_vcf,
)


@pytest.fixture(params=["a.vcf", "a.bcf"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (record("./1 1|. . 1 0"), [[-9, -9, -9, 2, 0]]),
        (record("0/0:0.25 ./.:1.5 1/1:. 0/1 ./.:.", "GT:DS"), [[0.25, 1.5, 2, 1, -9]]),
        (record("0/0:123456789:0.5:1,0,0 0/1:7 1/1:.:1.9", "GT:DP:DS:GP"), [[0.5, 1, 1.9]]),
        (record("0.5 . 2.001 -0 nan", "DS"), [[0.5, -9, 2, 0, -9]]),
        (record("1:0.9 .:0.9 0/1:0.9", "GT:DS"), [[1.8, 0.9, 0.9]]),
        (record("1:0.9 .:0.9 0/1:0.9", "GT:DS", chromosome="X"), [[1.8, 1.8, 0.9]]),
        (record("1/2:0.9,1.1 0/2:.,.", "GT:DS", "G,T"), [[0.9, 0], [1.1, 1]]),
        (record("0.1,0.2,0.7 0.25,0.75 0,0,0 .", "GP"), [[1.6, 1.5, -9, -9]]),
        (record("0,0.1,0.2,0.3,0.4,0 0.5,0.2,0.3", "GP", "G,T"), [[0.9, 0.4], [0.7, 0.6]]),
        (record("0/0:1 ./.:.", "GT:GP", "."), [[0, -9]]),
    ],
)
def test_meaning(path, line, expected):
    assert_allclose(read_all(write_vcf(path, [line])).genotypes, expected, atol=1e-6)


def test_many_alleles(path):
    alts = ",".join("A" + "C" * length for length in range(1, 71))
    genotypes = read_all(write_vcf(path, [record("70/70 10|1 0/10", alt=alts)])).genotypes
    assert_array_equal(genotypes[[0, 9, 69]], [[0, 1, 0], [0, 1, 1], [2, 0, 0]])


def test_numbers_read_as_python_reads_them(tmp_path):
    values = np.random.default_rng(0).random(50) * 2
    cells = [
        f"{value:.{digits}{kind}}" for value in values for digits in range(12) for kind in "fE"
    ]
    cells += [".5", "1.", "+1", "01", "1e-400", "0.00000000000000000000000001e26"]
    genotypes = read_all(write_vcf(tmp_path / "a.vcf", [record(" ".join(cells), "DS")])).genotypes
    assert_array_equal(genotypes[0], np.array([float(cell) for cell in cells], np.float32))


@pytest.mark.parametrize(("field", "expected"), [("auto", 0.5), ("GT", 1), ("GP", 0.75)])
def test_choice_of_field(path, field, expected):
    write_vcf(path, [record("0/1:0.5:0.25,0.75,0", "GT:DS:GP")])
    assert read_all(path, field=field).genotypes.item() == expected


def test_phred_scaled_gp_is_not_chosen(path):
    header = HEADER.replace("Probabilities", "Phred-scaled posterior probabilities")
    write_vcf(path, [record("0/1:30,0,45", "GT:GP")], header=header)
    assert read_all(path).genotypes.item() == 1


def test_dosages_without_gt_take_their_scale_from_the_males(path):
    cells = ("0.9 0 0.9", "1.8 0.4 0.9")
    write_vcf(path, [record(each, "DS", chromosome="X", position=9_000_000) for each in cells])
    assert_allclose(read_all(path, sex=[1, 1, 2]).genotypes, [[1.8, 0, 0.9], [1.8, 0.4, 0.9]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (record("0/0 0/2"), "GT is not a call"),
        (record("0/0 0/1/1"), "ploidy is above 2"),
        (record("0 2.5", "DS"), "outside 0 to 2"),
        (record("0 -1", "DS"), "outside 0 to 2"),
        (record("0:0 1:2", "GT:DS"), "GT is haploid"),
        (record("0 0,5", "DS"), "wrong number of values"),
        (record("0,0 1", "DS", "G,T"), "wrong number of values"),
        (record("1,0,0 30,0,45", "GP"), "Phred"),
        (record("1,0,0 -1,1,1", "GP"), "probabilities"),
    ],
)
def test_bad_calls_name_the_variant_and_sample(path, line, message):
    with pytest.raises(
        InputError, match=f"{path.name}: variant v100 at 1:100, sample 001.*{message}"
    ):
        read_all(write_vcf(path, [line]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (record("0/0"), "one column per sample"),
        (record("0/0 0/0 0/0"), "one column per sample"),
        (record("0/0 A/G"), "GT is not a call"),
        (record("0 0.5x", "DS"), "not a number"),
        (record("0 -", "DS"), "not a number"),
        (record("0/0 0/0", position="ten"), "line 13: expected"),
        (record("0/0 0/0", position=10**15), "beyond the limit"),
        (record("0/0 0/0").replace("\t", " "), "line 13: expected"),
        (record("3 4", "DP"), "line 13 has no DS or GP or GT"),
    ],
)
def test_bad_lines(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read_all(write_vcf(tmp_path / "a.vcf", [line], ["a", "b"]))


def test_a_field_that_the_file_lacks(path):
    write_vcf(path, [record("0/1")], header=HEADER.replace("ID=DS", "ID=EC"))
    with pytest.raises(InputError, match="declares no DS"):
        open_genotypes(path, field="DS")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\t\n\n"),
        lambda text: text.rstrip(),
        gzip.compress,
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    sites = random_sites(60, 300)
    path = write_vcf(tmp_path / "a.vcf", vcf_lines(sites))
    path.write_bytes(save(path.read_bytes()))
    data = open_genotypes(path)
    last = data.catalogue().tail(2)
    assert_array_equal(data.reader().read(last).genotypes, expected_counts(sites)[-2:])
