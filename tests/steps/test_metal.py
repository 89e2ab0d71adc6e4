import contextlib
import gzip
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import metalloy
from metalloy.cli.main import cli

HEADER = "MARKER ALLELE1 ALLELE2 EFFECT STDERR PVALUE N FREQ CHROMOSOME POSITION INFO"
FILES = {
    "a.txt": [
        "rs1 C T 0.30 0.10 0.0027 1000 0.20 1 500 0.9",
        "rs2 A G -0.10 0.20 0.6171 1000 0.40 1 100 0.2",
        "rs3 T TA 0.50 0.25 0.0455 900 0.10 2 100 0.8",
    ],
    "b.txt": [
        "rs1 t c -0.10 0.20 0.6171 3000 0.70 1 500 0.9",
        "rs2 1 3 0.00 0.20 1 3000 0.50 1 100 0.9",
    ],
}
BOTH = "PROCESS a.txt\nPROCESS b.txt\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in FILES.items():
        save(name, rows)


def save(name, rows, header=HEADER):
    Path(name).write_text("\n".join([header, *rows, ""]))


def run(script):
    Path("script.txt").write_text(script)
    return metalloy.metal("script.txt", threads=1)


def table(script):
    return pd.read_csv(run(script)[-1], sep="\t", dtype=str, index_col="MarkerName")


@pytest.mark.parametrize(
    ("script", "expected"),
    [("metal.txt", "expected_stderr.tbl"), ("metal_samplesize.txt", "expected_samplesize.tbl")],
)
def test_glucose_matches_metal_to_the_last_digit(shared_data, script, expected):
    for path in (shared_data / "glucose").iterdir():
        shutil.copyfile(path, path.name)
    assert CliRunner().invoke(cli, ["metal", script]).exit_code == 0
    ours, metals = (Path(name).read_text().splitlines() for name in ("glucose1.tbl", expected))
    assert ours == [metals[0], *sorted(metals[1:])]


def test_every_column_of_the_standard_error_scheme():
    (out,) = run(
        "SCHEME STDERR\nAVERAGEFREQ ON\nMINMAXFREQ ON\nTRACKPOSITIONS ON\nCUSTOMVARIABLE Total\n"
        f"LABEL Total AS n\n{BOTH}ANALYZE HETEROGENEITY\n"
    )
    assert out == Path("METAANALYSIS1.TBL")
    assert [line.replace("\t", " ") for line in out.read_text().splitlines()] == [
        "Chromosome Position MarkerName Allele1 Allele2 Freq1 FreqSE MinFreq MaxFreq Effect StdErr "
        "P-value Direction HetISq HetChiSq HetDf HetPVal Total",
        "1 100 rs2 a g 0.4500 0.0500 0.4000 0.5000 -0.0500 0.1414 0.7237 -0 0.0 0.125 1 0.7237 "
        "4000",
        "1 500 rs1 t c 0.7800 0.0400 0.7000 0.8000 -0.2600 0.0894 0.00365 -- 0.0 0.800 1 0.3711 "
        "4000",
        "2 100 rs3 t ta 0.1000 0.0000 0.1000 0.1000 0.5000 0.2500 0.0455 +? 0.0 0.000 0 1 900",
    ]
    assert "# --> Input File 2 : b.txt" in Path("METAANALYSIS1.TBL.info").read_text()


def test_sample_size_is_the_default_scheme():
    result = table(f"LOGPVALUE ON\nMINWEIGHT 1000\n{BOTH}ANALYZE\n")
    z = -(3 * np.sqrt(1000) + 0.5 * np.sqrt(3000)) / np.sqrt(4000)
    log_p = np.log10(2 * stats.norm.cdf(z))
    assert list(result.columns) == ["Allele1", "Allele2", "Weight", "Zscore", "log(P)", "Direction"]
    assert list(result.loc["rs1"]) == ["t", "c", "4000.00", f"{z:.3f}", f"{log_p:.2f}", "--"]
    assert "rs3" not in result.index


def test_scripts_may_abbreviate_comment_nest_and_quit():
    Path("inner.txt").write_text("proc a.txt # first\nRETURN\nnonsense\n")
    script = "\ufeff# title\r\n\r\n  sch std\r\nVERBOSE ON\r\nsource inner.txt\r\nPROCESS b.txt\r\n"
    short = table(script + "analyse\r\nquit\r\nnonsense\r\n")
    assert short.equals(table(f"SCHEME STDERR\n{BOTH}ANALYZE\n"))


def test_outputs_are_numbered_and_can_feed_a_later_analysis():
    outs = run(
        f"SCHEME STDERR\nOUTFILE first .tbl\n{BOTH}ANALYZE\nANALYZE HET\nCLEAR\nMARKER MarkerName\n"
        "GENOMICCONTROL 4\nEFFECT_PRINT_PRECISION 6\nPROCESS first1.tbl\n"
        "OUTFILE last.tbl.gz\nANALYZE\n"
    )
    assert list(map(str, outs)) == ["first1.tbl", "first2.tbl", "last1.tbl.gz"]
    assert b"rs1\tt\tc\t-0.260000\t0.1788\t" in gzip.decompress(outs[2].read_bytes())


def test_odds_ratios_commas_strands_and_plus_signs():
    save("c.csv", ["rs1,G,A,-,1.3498588,+,0.1,0.0027"], "#ID,EA,OA,STRAND,OR,DIR,SE,PVALUE")
    start = "SEPARATOR COMMA\nMARKER #ID\nALLELE EA OA\nUSESTRAND ON\nSTDERR SE\nDEFAULT 100\n"
    by_error = table(f"{start}SCHEME STDERR\nEFFECT log(OR)\nPROCESS c.csv\nANALYZE\n")
    assert list(by_error.loc["rs1"][:3]) == ["t", "c", "-0.3000"]
    assert table(f"{start}EFFECT DIR\nPROCESS c.csv\nANALYZE\n").Zscore["rs1"] == "-3.000"


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("INFO > .3", ["rs1", "rs3"]),
        ("info<=0.2 # comment", ["rs2"]),
        ("ALLELE1 != C", ["rs2", "rs3"]),
        ("MARKER IS rs3", ["rs3"]),
        ("MARKER IN (rs1, rs2)", ["rs1", "rs2"]),
    ],
)
def test_filters_apply_until_they_are_removed(rule, kept):
    result = table(f"ADDFILTER {rule}\nPROCESS a.txt\nREMOVEFILTERS\nPROCESS b.txt\nANALYZE\n")
    assert list(result.index[result.Direction.str[0] != "?"]) == kept
    assert (result.Direction[["rs1", "rs2"]].str[1] != "?").all()
    assert len(pd.read_csv("METAANALYSIS1.TBL.audit", sep="\t")) == 3 - len(kept)


def test_flip_counts_in_the_heterogeneity_test_and_a_late_scheme_is_obeyed():
    result = table("PROCESS a.txt\nFLIP\nPROCESS b.txt\nSCHEME STDERR\nANALYZE HETEROGENEITY\n")
    assert list(result.loc["rs1", ["Effect", "Direction", "HetChiSq"]]) == [
        "-0.2200",
        "-+",
        "3.200",
    ]


def test_the_strongest_signals_are_kept_and_missing_effects_are_not():
    rows = ["rs1 A G 2 1e-8688 99", "rs2 A G -2 0 99", "rs3 A G NA 0.01 99", "# note"]
    save("c.txt", rows, "MARKER ALLELE1 ALLELE2 EFFECT PVALUE N")
    result = table("PROCESS c.txt\nANALYZE\n")
    assert list(result.index) == ["rs1", "rs2"]
    assert result["P-value"]["rs1"] == "1e-8688"
    assert float(result.Zscore["rs2"]) < -37


def test_a_position_mismatch_is_reported_and_costs_no_column(caplog):
    save("b.txt", [FILES["b.txt"][0].replace(" 500 ", " 501 ")])
    result = table(f"TRACKPOSITIONS ON\n{BOTH}ANALYZE HETEROGENEITY\n")
    assert list(result.loc["rs1", ["Position", "HetDf"]]) == ["500", "1"]
    assert "1 markers, such as rs1" in caplog.text


def test_genomic_control_from_a_list_applies_to_its_own_files_only():
    Path("null.txt").write_text("rs3\n")
    result = table(
        "GENOMICCONTROL LIST null.txt\nSCHEME STDERR\nPROCESS a.txt\nGENOMICCONTROL OFF\n"
        "PROCESS b.txt\nANALYZE\n"
    )
    inflation = 4 / stats.chi2.median(1)
    assert result.StdErr["rs3"] == f"{0.25 * inflation**0.5:.4f}"
    assert result.StdErr["rs1"] == f"{(100 / inflation + 25) ** -0.5:.4f}"


def test_overlap_restores_the_null_variance():
    z = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 4000)
    for name, scores in zip(FILES, z.T, strict=True):
        p = 2 * stats.norm.sf(np.abs(scores))
        rows = [f"rs{i} A G {scores[i]} {p[i]} 1500" for i in range(len(p))]
        save(name, rows, "MARKER ALLELE1 ALLELE2 EFFECT PVALUE N")
    result = table(f"OVERLAP ON\nZCUTOFF 1\n{BOTH}ANALYZE\n")
    assert result.Zscore.astype(float).var() == pytest.approx(1, abs=0.06)
    assert float(result.N.iloc[0]) == pytest.approx(2000, rel=0.04)


def test_odds_ratios_without_their_log_are_refused():
    rows = [f"rs{i} A G {0.8 + i / 100} 0.3 1500" for i in range(40)]
    save("a.txt", rows, "MARKER ALLELE1 ALLELE2 OR PVALUE N")
    with pytest.raises(metalloy.InputError, match=r"EFFECT log\(OR\)"):
        run("EFFECT OR\nPROCESS a.txt\nANALYZE")


def test_damaged_scripts_run_or_are_refused():
    rng = np.random.default_rng(0)
    script = (
        "SCHEME STDERR\nTRACKPOSITIONS ON\nGENOMICCONTROL 1.1\nCUSTOMVARIABLE T\nLABEL T AS N\n"
        f"ADDFILTER INFO > 0.3\nEFFECT EFFECT\nOUTFILE o .tbl\n{BOTH}ANALYZE HETEROGENEITY"
    )
    noise, ran = ['""', '"', "0", "-1", "nan", "1e308", "#", "\n", "log(", "a=b,", "N", "ON", ""], 0
    for _ in range(100):
        words = re.split(r"(\s)", script)
        words[rng.integers(len(words))] += str(rng.choice(noise))
        words[rng.integers(len(words))] = f" {rng.choice(noise)} "
        with contextlib.suppress(metalloy.InputError):
            ran += len(run("".join(words)))
    assert 0 < ran < 100


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("PROCESS a.txt\nPROCESS gone.txt\nANALYZE", "line 2: there is no file gone.txt"),
        ("PROCESS cut.txt.gz\nANALYZE", "truncated"),
        ("ALLELE A1 A2\nPROCESS a.txt\nANALYZE", "line 2: a.txt.* no column A1"),
        ("SCHEME STDERR\nSTDERR SE\nPROCESS a.txt\nANALYZE", "no column SE.*with STDERR"),
        ("PROCESS a.txt\nPROCESS copy.txt\nANALYZE", "same file"),
        ("DEFAULT 50\nPROCESS a.txt\nWEIGHT SIZE\nPROCESS b.txt\nANALYZE", "no DEFAULTWEIGHT"),
        ("PROCESS a.txt\nANALYZE\nSHCEME STDERR", "line 3.*Did you mean SCHEME"),
        ("SCHEME RANDOM", "SAMPLESIZE or STDERR"),
        ("DEFAULTWEIGHT many", "Give a number"),
        ("ADDFILTER INFO", "needs a column, a comparison"),
        ("ADDFILTER RSQ > 0.3\nPROCESS a.txt\nANALYZE", "no column RSQ"),
        ("ADDFILTER INFO > 1\nPROCESS a.txt\nANALYZE", "no marker is left"),
        ("SOURCE script.txt", "within itself"),
        ("ANALYZE", "no files to pool"),
        ("PROCESS a.txt", "no ANALYZE"),
        ("PROCESS a.txt\nOUTFILE x .tbl\nANALYZE\nOUTFILE x .tbl\nANALYZE", "would be lost"),
    ],
)
def test_mistakes_name_their_place_and_leave_no_output(script, message):
    shutil.copyfile("a.txt", "copy.txt")
    Path("cut.txt.gz").write_bytes(gzip.compress(Path("a.txt").read_bytes())[:-12])
    Path("script.txt").touch()
    before = set(Path().iterdir())
    with pytest.raises(metalloy.InputError, match=message):
        run(script)
    assert set(Path().iterdir()) == before
