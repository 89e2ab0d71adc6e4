import numpy as np
import pytest

from metalloy import InputError, assoc
from metalloy.settings.analysis import Cohort, Trait
from metalloy.steps.analysis import Analysis
from metalloy.steps.prepare import prepare
from tests.support.cohorts import simulate

DISEASE = {"disease": Trait(covariates=["age"])}


@pytest.fixture
def table():
    return simulate().phenotypes


@pytest.fixture
def bed(tmp_path):
    return simulate().bed(tmp_path / "study.bed")


def by_site(bed, table, traits=DISEASE, **settings):
    return prepare({"all": Cohort(bed, table, cohort_column="site", **settings)}, traits)


def test_little_overlap_is_an_error_with_examples_from_both_sides(bed, table, tmp_path):
    table.loc[100:, "IID"] = "x" + table.IID[100:]
    with pytest.raises(
        InputError, match=r"Only 100 sample IDs.*'x100'.*genotypes alone have '100'"
    ):
        by_site(bed, table)
    (tmp_path / "keep").write_text("\n".join(table.IID[:100]))
    assert sum(each.n for each in by_site(bed, table, keep=tmp_path / "keep").analyses) == 100


def test_a_keep_list_of_strangers_is_an_error(bed, table, tmp_path):
    (tmp_path / "keep").write_text("nobody\n")
    with pytest.raises(InputError, match="keep names no sample"):
        by_site(bed, table, keep=tmp_path / "keep")


def test_a_sample_of_a_shared_file_belongs_to_one_cohort(bed, table):
    cohorts = {"first": Cohort(bed, table[:200]), "second": Cohort(bed, table[199:])}
    with pytest.raises(InputError, match="'199', are in both first and second"):
        prepare(cohorts, DISEASE)


def test_cohorts_without_cases_and_samples_without_cohorts_are_named(bed, table, caplog):
    table.loc[table.site == "west", "disease"] = 0
    table.loc[:3, "site"] = None
    study = by_site(bed, table)
    assert [each.cohort for each in study.analyses] == ["east", "north"]
    assert [(cohort, trait) for cohort, trait, _ in study.left_out] == [("west", "disease")]
    assert "disease in west is left out: the cohort has no cases" in caplog.text
    assert "4 samples have no site" in caplog.text
    with pytest.raises(InputError, match="in any cohort: east has no controls"):
        by_site(bed, table.assign(disease=1))


@pytest.mark.parametrize(
    ("name", "message"),
    [("../up", "cannot be part of a file name"), ("EAST", "Two cohorts are named")],
)
def test_cohort_names_must_suit_files(bed, table, name, message):
    with pytest.raises(InputError, match=message):
        by_site(bed, table.replace({"site": {"west": name}}))


def test_covariates_are_judged_within_each_cohort(bed, table):
    table["array"] = np.where(table.site == "east", 1, np.arange(450) % 3 + 1)
    traits = {"disease": Trait(covariates=["age", "array"], categorical=["array"])}
    east, north, west = by_site(bed, table, traits, member_covariates={"west": ("pc",)}).analyses
    assert east.dropped_covariates == {"array": "constant"}
    assert north.covariate_names == ["age", "array=2", "array=3"]
    assert west.covariate_names == ["pc"]


def test_cox_drops_what_its_strata_explain_and_those_never_at_risk(bed, table):
    table.loc[0, "entered"] = table.years[0]
    trait = Trait("cox", ["batch", "age"], time="years", entry="entered", strata=["batch"])
    [analysis] = prepare({"all": Cohort(bed, table)}, {"died": trait}).analyses
    assert analysis.dropped_covariates == {"batch": "collinear"}
    assert analysis.left_out == {"no_time_at_risk": 1}


def test_a_covariate_with_a_category_for_everyone_is_refused(bed, table):
    with pytest.raises(InputError, match=r"visit is read as \d+ categories"):
        by_site(bed, table.assign(visit="day " + table.IID), {"disease": Trait(covariates="visit")})


def test_a_late_cohort_changes_no_other_digest(bed, table, tmp_path):
    before = by_site(bed, table.replace({"site": {"west": None}})).analyses
    table.loc[table.site.eq("north").idxmax(), "age"] += 1
    east, north, _ = by_site(bed, table).analyses
    assert east.digest() == before[0].digest() and north.digest() != before[1].digest()
    east.save(tmp_path / "east.npz")
    loaded = Analysis.load(tmp_path / "east.npz")
    assert (loaded.digest(), loaded.source, loaded.trait) == (
        east.digest(),
        east.source,
        east.trait,
    )


def test_a_row_of_a_shared_table_belongs_to_one_cohort(bed, table, tmp_path):
    same_ids = simulate(seed=1).bed(tmp_path / "other.bed")
    with pytest.raises(InputError, match=r"450 samples of the DataFrame.*in both first and second"):
        prepare({"first": Cohort(bed, table), "second": Cohort(same_ids, table)}, DISEASE)
    own_tables = {"first": Cohort(bed, table), "second": Cohort(same_ids, table.copy())}
    assert len(prepare(own_tables, DISEASE).analyses) == 2


def test_a_file_that_would_reveal_the_genotypes_of_a_few_is_named(bed, table, caplog, tmp_path):
    by_site(bed, table)
    assert "must not be shared" not in caplog.text
    table.loc[table.index[table.site == "west"], "disease"] = 0
    table.loc[table.index[table.site == "west"][:2], "disease"] = 1
    by_site(bed, table)
    [warning] = [message for message in caplog.messages if "must not be shared" in message]
    assert "disease in west" in warning and "only 2 samples" in warning

    west, out = table[table.site == "west"], tmp_path / "west.tsv.gz"
    with pytest.raises(InputError, match=r"only 2 samples.*--min-mac"):
        assoc(bed, west, "disease", out)
    assert not out.exists()
    assert assoc(bed, west, "disease", out, min_mac=2) == [out]
