import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import metalloy
from tests.support.cohorts import simulate

PACKAGE = Path(metalloy.__file__).parent
ROOT = Path(__file__).parents[1]
SHARED = {"errors", "jit"}
# From the top down, as in docs/development.md.
LAYERS = ["cli", "workflow", "steps", "report", "pooling", "formats", "models", "settings"]


def imported_names(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                # The compile cache follows absolute imports only.
                assert node.level == 0, path
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)


def test_the_documented_layers_are_all_the_subpackages():
    page = (ROOT / "docs/development.md").read_text()
    assert re.findall(r"^\| `(\w+)/` \|", page, re.MULTILINE) == LAYERS
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    allowed = {*LAYERS[LAYERS.index(layer) :], *SHARED, "__version__"}
    if layer == "cli":
        allowed -= {"report", "pooling", "models"}
    wrong = [
        (str(path.relative_to(PACKAGE)), name)
        for path, name in imported_names(PACKAGE / layer)
        if name.startswith("metalloy.") and name.split(".")[1] not in allowed
    ]
    assert wrong == []


def test_every_imported_library_is_a_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.split("[<>=]", line)[0].replace("-", "_") for line in project["dependencies"]}
    # numba and pydantic each fix the version of their other half.
    parts = {"yaml": "pyyaml", "llvmlite": "numba", "pydantic_core": "pydantic"}
    imported = {module.split(".")[0] for _, module in imported_names(PACKAGE)}
    libraries = {parts.get(name, name) for name in imported - sys.stdlib_module_names}
    assert libraries - declared == {"metalloy"}


def test_models_know_no_file():
    libraries = {module.split(".")[0] for _, module in imported_names(PACKAGE / "models")}
    assert not libraries & {"pathlib", "os", "io", "polars", "pandas"}


def modules_loaded(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "metalloy", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in log.splitlines()}


def test_help_imports_no_heavy_library():
    loaded = modules_loaded("--help")
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "polars", "pandas", "pydantic", "snakemake"}


def test_assoc_and_pool_import_neither_pandas_nor_scipy(tmp_path):
    data, table, summary = simulate(), tmp_path / "people.tsv", tmp_path / "a.tsv.gz"
    data.phenotypes.to_csv(table, sep="\t", index=False)
    inputs = ("--genotypes", data.bed(tmp_path / "a.bed"), "--phenotypes", table)
    for command in (
        ("assoc", *inputs, "--trait", "disease", "--covariates", "age", "--out", summary),
        ("pool", summary, "--out", tmp_path / "meta.tsv.gz"),
    ):
        # numba loads scipy.linalg to compile, and otherwise reads only scipy's version.
        modules_loaded(*command)
        loaded = modules_loaded(*command)
        assert "polars" in loaded
        assert not loaded & {"pandas", "scipy.linalg", "scipy.special", "scipy.optimize"}
