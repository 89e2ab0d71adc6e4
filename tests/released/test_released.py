"""Files of earlier releases still open whole. Add a folder for a new format, and edit none."""

import gzip
import json
from pathlib import Path

import polars as pl
import yaml
from polars.testing import assert_frame_equal

import metalloy
from metalloy.formats.tables import read_sidecar
from metalloy.workflow.config import load_config

FIRST = Path(__file__).parent / "0.1.0"
SUMMARY = FIRST / "south.tsv.gz"


def as_written():
    text = gzip.decompress(SUMMARY.read_bytes())
    types = {"chromosome": pl.String, "mac": pl.Float64, "info": pl.Float64}
    return pl.read_csv(text, separator="\t", null_values="NA", schema_overrides=types)


def test_a_summary_file_and_its_sidecar_are_read_whole():
    assert_frame_equal(metalloy.scan_table(SUMMARY).collect(), as_written())
    sidecar = json.loads(Path(f"{SUMMARY}.json").read_text())
    assert sidecar["format_version"] == 1
    assert read_sidecar(SUMMARY) == sidecar


def test_a_summary_file_pools_by_its_curves_to_its_own_results(tmp_path):
    [cohort] = metalloy.pool([SUMMARY], tmp_path / "meta.tsv.gz")["cohorts"]
    assert cohort["source"]["samples"]["cases"] == 45
    meta, written = metalloy.scan_table(tmp_path / "meta.tsv.gz").collect(), as_written()
    same = ["chromosome", "base_pair_location", "effect_allele", "other_allele", "marker"]
    same += ["effect_allele_frequency", "n", "n_cases", "p_value"]
    assert_frame_equal(meta[same], written[same], check_dtypes=False, rel_tol=1e-3)
    assert ((meta["beta"] - written["beta"]).abs() / written["standard_error"]).max() < 0.01
    # Pooling penalises the curve in its own way, so a Firth fit's error differs a little.
    errors = (meta["standard_error"] / written["standard_error"] - 1).abs()
    assert errors.filter(written["status"] == "ok").max() < 0.001
    assert errors.max() < 0.05


def test_every_value_of_a_config_reaches_its_setting():
    config = load_config(FIRST / "config.yaml")
    top = yaml.safe_load((FIRST / "config.yaml").read_text())
    traits, cohorts = top.pop("traits"), top.pop("cohorts")
    for section in ("pool", "report", "mixed"):
        assert_held(top.pop(section), getattr(config, section))
    for name, trait in traits.items():
        assert_held(trait, config.traits[name])
    assert config.outdir == FIRST / top.pop("outdir")
    assert_held(top, config.run, config.filters, config.cohorts["study"])

    assert config.cohorts["study"].member_covariates == {"west": {"disease": ("batch",)}}
    assert_held(cohorts["coast"] | {"genotypes": ["coast.bed"]}, config.cohorts["coast"])
    assert config.contribution("south", "disease").outside_files == (SUMMARY,)
    disease, ldl = (config.contribution("biobank", trait) for trait in ("disease", "ldl"))
    biobank = cohorts["biobank"]
    assert ldl.outside_files == (FIRST / biobank.pop("summaries")["ldl"],)
    assert_held(biobank.pop("per_trait")["ldl"], ldl.settings)
    assert_held(biobank, disease, disease.settings)


def assert_held(written, *settings):
    for key, value in written.items():
        holder = next((each for each in settings if hasattr(each, key)), None)
        assert holder, key
        assert plain(getattr(holder, key)) == value, key


def plain(value):
    if isinstance(value, tuple):
        return list(map(plain, value))
    return str(value.relative_to(FIRST)) if isinstance(value, Path) else value
