import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from metalloy import InputError, dry_run, init
from metalloy.workflow.config import load_config
from scripts import config_reference

CLEAN = """\
genotypes: data/study.bed
phenotypes: data/phenotypes.tsv
cohort_column: site
traits:
  disease: {model: logistic, covariates: [age, PC1]}
min_mac: 10
joint: true
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "config.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "config.yaml")

    return load


def settings(config):
    return config.run, config.filters, config.traits, config.cohorts, config.pool, config.mixed


def test_paths_are_relative_to_the_config(load, tmp_path):
    config = load(CLEAN + "extract: ~/list.txt")
    assert config.outdir == tmp_path / "results"
    assert config.cohorts["study"].genotypes == (tmp_path / "data/study.bed",)
    assert config.filters.extract == Path.home() / "list.txt"
    assert (config.filters.min_mac, config.run.joint) == (10, True)
    assert config.traits["disease"].covariates == ("age", "PC1")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", "  \n\n"),
        f"# My study\n---\n{CLEAN}---\n",
        CLEAN.replace("logistic", "Logistic").replace("true", "YES"),
        CLEAN.replace("min_mac", "Min-MAC").replace("traits", "Traits"),
        CLEAN.replace("10", "'1e1'"),
        CLEAN.replace("[age, PC1]", "'age,PC1'"),
        CLEAN.replace("{model: logistic, covariates: [age, PC1]}", "\n    covariates: age, PC1"),
        CLEAN.replace(
            "{model: logistic, covariates: [age, PC1]}", "{<<: {covariates: [age, PC1]}}"
        ),
        CLEAN + "cohorts:\npool:\nmixed:\nregions:\n",
        json.dumps(yaml.safe_load(CLEAN)),
    ],
)
def test_configs_as_people_save_them(load, text):
    assert settings(load(text)) == settings(load(CLEAN))


def test_names_stay_text(load):
    config = load(
        "traits: {007: {covariates: [no, 1e5]}, on: }\n"
        "regions: 7:15, 8:1,000-2,000,9\n"
        "cohorts:\n  NO: {genotypes: no/chr{chrom}.bgen, phenotypes: 1.10}\n"
    )
    assert list(config.traits) == ["007", "on"]
    assert config.traits["007"].covariates == ("no", "1e5")
    assert config.filters.regions == ("7:15", "8:1,000-2,000", "9")
    assert config.cohorts["NO"].genotypes[0].name == "chr{chrom}.bgen"
    assert config.cohorts["NO"].phenotypes.name == "1.10"


@pytest.mark.parametrize(
    ("written", "regions"),
    [
        ("[6:25,000,000-34,000,000]", ("6:25,000,000-34,000,000",)),
        ("[6:1,500,7,X:2,000-3,000,8:100]", ("6:1,500", "7", "X:2,000-3,000", "8:100")),
        ("[6:1, 500, '7:1',600]", ("6:1", "500", "7:1", "600")),
        ("[20-22, X]", ("20", "21", "22", "X")),
        ("chr1-chr2", ("1", "2")),
    ],
)
def test_regions_as_people_write_them(load, written, regions):
    assert load(f"{CLEAN}exclude_regions: {written}").filters.exclude_regions == regions


@pytest.mark.parametrize("written", ["TYPE in a,b, N > 9", "[TYPE in a, b, N > 9]"])
def test_a_filter_keeps_its_list(load, written):
    config = load(f"{CLEAN}cohorts:\n  x:\n    summaries: {{disease: x}}\n    filters: {written}")
    assert config.contribution("x", "disease").settings.filters == ("TYPE in a,b", "N > 9")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "out_dir: x", "line 8 (out_dir): unknown key. Did you mean `outdir`?"),
        (CLEAN.replace("covariates", "covars"), "line 5 (traits.disease.covars): unknown key. Did"),
        (CLEAN + "mixed: {max_hit: 3}", "(mixed.max_hit): unknown key. Did you mean `max_hits`?"),
        (CLEAN + "covariates: [age]", "Move it to traits.NAME or cohorts.NAME"),
        (CLEAN + "cohort: site", "Did you mean `cohort_column` or `cohorts`?"),
        (CLEAN + "threads: 4", "Give --cores to `metalloy run`"),
        (CLEAN.replace("[age, PC1]", "age, time"), "Write a list as `covariates: [a, b]`"),
        (CLEAN.replace("model: ", "model:"), "colon needs a space after it"),
        ("traits: [disease]", "as in `traits: {disease: {model: logistic"),
        (CLEAN + "min_mac: 3", "line 8 (min_mac): line 6 has this key too"),
        (CLEAN + "MIN_MAC: 3", "it repeats `min_mac`"),
        (CLEAN + "min_maf: 0,01", "it holds '0,01'. Give a number, with a point"),
        (CLEAN + "cohorts: {a: {n: 450.000}}", "'450.000'. Give a whole number, since a point"),
        (CLEAN + "min_maf: 5", "line 8 (min_maf): `min_maf` is 5"),
        (CLEAN.replace("true", "maybe"), "line 7 (joint): it holds 'maybe'. Give true or false"),
        (CLEAN.replace("logistic", "probit"), "Give one of 'logistic', 'linear' or 'cox'"),
        (CLEAN.replace("logistic", "cox"), "line 5 (traits.disease): A Cox model needs `time`"),
        (CLEAN.replace("  disease", "\tdisease"), "line 5: found character"),
        (CLEAN.replace("PC1]", "PC1"), "line 5: expected ',' or ']'"),
        (CLEAN.replace("phenotypes:", "#"), "`phenotypes` is missing"),
        (CLEAN + "cohorts: {a: {summaries: {diseas: x}}}", "summaries.diseas): the traits are"),
        (CLEAN + "cohorts: {a: {remove: x}}", "(cohorts.a.remove): this applies only beside"),
        (CLEAN + "cohorts: [a, b]", "line 8 (cohorts): it holds ['a', 'b']. Give `key: value`"),
        ("genotypes: a.bed\nphenotypes: a.tsv", "there is no trait"),
        ("# nothing\n", "it is empty"),
        ("IID\tsite\n", "config.yaml"),
        ("SCHEME STDERR\nPROCESS a.txt\n", "`metalloy metal` runs a METAL script"),
        ("a: &a [*a]", "nested without end"),
        (CLEAN + "---\n" + CLEAN, "`---` divides it"),
        (CLEAN.encode("utf-16"), "Save the config as UTF-8"),
        (CLEAN + "#" * 2_000_000, "at most 2,000,000 bytes"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_config_is_refused_with_place_and_cause(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_listed_cohorts_borrow_a_shared_file_with_its_settings(load):
    config = load(
        "phenotypes: all.tsv\nsample_column: eid\ntraits: {a: , b: }\ncohorts:\n"
        "  x: {genotypes: x.bed, summaries: {b: x.txt}}\n"
        "  y: {genotypes: y.bed, phenotypes: y.tsv}\n"
    )
    x, y = config.cohorts.values()
    assert (x.phenotypes.name, x.sample_column, x.traits) == ("all.tsv", "eid", ("a",))
    assert (y.phenotypes.name, y.sample_column, y.traits) == ("y.tsv", None, ("a", "b"))
    assert [config.outside_cohorts(trait) for trait in "ab"] == [[], ["x"]]


def test_a_cohort_is_adjusted_for_all_traits_or_for_one(load):
    config = load(
        "genotypes: a.bed\nphenotypes: a.tsv\ncohort_column: site\ntraits: {a: , b: }\ncohorts:\n"
        "  x: {flip: on, covariates: [], accept: yes, per_trait: {b: {rescale: 2, accept: sign}}}\n"
        "  y: {summaries: {a: y.txt}, columns: {beta: B, z: }}\n"
    )
    a, b = (config.contribution("x", trait) for trait in "ab")
    assert (a.settings.flip, a.settings.rescale, a.accept) == (True, 1, True)
    assert (b.settings.flip, b.settings.rescale, b.accept) == (True, 2, ("sign",))
    assert config.cohorts["study"].member_covariates == {"x": ()}
    assert config.contribution("y", "a").settings.columns == ("beta=B", "z=")


def test_a_mapping_is_a_config_too(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = yaml.safe_load(CLEAN) | {"genotypes": Path("data/study.bed")}
    assert settings(load_config(values)) == settings(load(CLEAN))


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("data/study", "Did you mean study.bed?"),
        ("data/stduy.bed", "Did you mean study.bed?"),
        ("project/data/study.bed", "so write data/study.bed."),
        ("elsewhere/study.bed", "relative to the config."),
    ],
)
def test_a_wrong_path_gets_its_line_and_advice(tmp_path, monkeypatch, written, advice):
    monkeypatch.chdir(tmp_path)
    Path("project/data").mkdir(parents=True)
    Path("project/data/study.bed").touch()
    Path("project/config.yaml").write_text(CLEAN.replace("data/study.bed", written))
    with pytest.raises(InputError, match=rf"line 1 \(genotypes\).*{re.escape(advice)}"):
        dry_run("project")


def test_init_writes_a_valid_config_and_overwrites_none(load, tmp_path):
    text = init(tmp_path / "new").read_text()
    assert list(load(text).traits) == ["disease", "ldl", "died"]
    every_key = re.sub(r"^# (?=[a-z_]+:| )", "", text, flags=re.MULTILINE)
    assert list(load(every_key).cohorts) == ["study", "coast"]
    jsonschema.validate(yaml.safe_load(every_key), json.loads(config_reference.SCHEMA.read_text()))
    with pytest.raises(InputError, match="exists already"):
        init(tmp_path / "new")


def test_the_schema_and_the_reference_follow_the_settings():
    for path, text in config_reference.contents().items():
        assert path.read_text() == text, "Run `python -m scripts.config_reference`."
