"""The package's own names: what editors see of them, and what they have in common."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import metalloy
from metalloy.formats.threads import one_blas_thread
from tests.support.workflow import CHECKOUT, succeed

PACKAGE = Path(metalloy.__file__).parent
SUMMARY = pd.DataFrame(
    {"chr": [1], "pos": [5], "effect_allele": "A", "other_allele": "G", "beta": 0.2, "se": 0.1}
)


def test_type_checkers_see_every_name_where_it_is_loaded_from():
    nodes = ast.walk(ast.parse((PACKAGE / "__init__.py").read_text()))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    exported = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert exported == metalloy._API | {"InputError": "metalloy.errors"}
    assert all(callable(getattr(metalloy, name)) for name in exported)
    assert set(exported) <= set(dir(metalloy))
    assert (PACKAGE / "py.typed").exists()


def test_the_manual_lists_every_name():
    listed = re.findall(r"^\| `(\w+)", (CHECKOUT / "docs/python.md").read_text(), re.MULTILINE)
    assert set(metalloy.__all__) <= set(listed)


@pytest.mark.parametrize(
    ("step", "arguments", "wrong", "right"),
    [
        ("assoc", ("a.bed", "a.tsv", "y", "out"), "covariate", "covariates"),
        ("pool", (["a.tsv"], "out"), "tau", "tau2"),
        ("export", ("a.tsv", "out"), "formats", "format"),
        ("write_report", ("a.tsv",), "titel", "title"),
        ("reproduce", ("out",), "seeds", "seed"),
    ],
)
def test_a_misspelt_keyword_gets_the_nearest_name(step, arguments, wrong, right):
    with pytest.raises(metalloy.InputError, match=f"`{wrong}`. Did you mean `{right}`"):
        getattr(metalloy, step)(*arguments, **{wrong: 1})


def test_a_mapping_names_the_pooled_cohorts(tmp_path):
    cohorts = {"x": SUMMARY, "y": SUMMARY.assign(beta=0.4)}
    facts = metalloy.pool(cohorts, tmp_path / "meta.tsv.gz")
    assert [cohort["name"] for cohort in facts["cohorts"]] == ["x", "y"]
    assert metalloy.scan_table(tmp_path / "meta.tsv.gz").collect()["beta"][0] == pytest.approx(0.3)


def test_the_command_passes_over_the_sidecars_of_its_files(tmp_path):
    metalloy.pool([SUMMARY], tmp_path / "a.tsv.gz")
    given = sorted(tmp_path.glob("a.tsv.gz*"))
    assert len(given) == 3
    succeed("pool", *given, "--out", tmp_path / "meta.tsv.gz")
    assert metalloy.scan_table(tmp_path / "meta.tsv.gz").collect()["n_cohorts"].to_list() == [1]


def test_a_step_limits_blas_only_while_it_runs(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2, user_api="blas"):
        before = threads()
        assert one_blas_thread(threads)() <= {1}
        assert threads() == before
