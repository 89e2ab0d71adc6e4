import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import metalloy

PACKAGE = Path(metalloy.__file__).parent
SHARED = {"errors", "jit", "settings"}
# What each subpackage may import, beside itself and SHARED.
BELOW = {
    "settings": set(),
    "models": set(),
    "pooling": {"models", "formats"},
    "formats": {"models", "pooling"},
    "report": {"models", "pooling", "formats"},
    "steps": {"models", "pooling", "formats", "report"},
    "workflow": {"models", "pooling", "formats", "report", "steps"},
    "cli": {"formats", "steps", "workflow"},
}


def imported_modules(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                # The compile cache follows absolute imports only.
                assert node.level == 0, path
                yield path, node.module
            elif isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)


@pytest.mark.parametrize("subpackage", BELOW)
def test_imports_run_one_way(subpackage):
    allowed = BELOW[subpackage] | SHARED | {subpackage}
    wrong = [
        (str(path.relative_to(PACKAGE)), module)
        for path, module in imported_modules(PACKAGE / subpackage)
        if module.startswith("metalloy.") and module.split(".")[1] not in allowed
    ]
    assert wrong == []


def test_every_imported_library_is_a_dependency():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    declared = {re.split("[<>=]", line)[0].replace("-", "_") for line in project["dependencies"]}
    # numba and pydantic each fix the version of their other half.
    parts = {"yaml": "pyyaml", "llvmlite": "numba", "pydantic_core": "pydantic"}
    imported = {module.split(".")[0] for _, module in imported_modules(PACKAGE)}
    libraries = {parts.get(name, name) for name in imported - sys.stdlib_module_names}
    assert libraries - declared == {"metalloy"}


def test_models_know_no_file():
    libraries = {module.split(".")[0] for _, module in imported_modules(PACKAGE / "models")}
    assert not libraries & {"pathlib", "os", "io", "polars", "pandas"}


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "metalloy", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "polars", "pandas", "pydantic", "snakemake"}
