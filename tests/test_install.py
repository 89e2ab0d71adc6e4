"""The demo from an installed package, outside the checkout. Run with `pytest -m install`."""

import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.workflow import CHECKOUT, assert_demo_succeeded

pytestmark = pytest.mark.install


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    """Built through the source distribution, as a release would be."""
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """This route misses any file that is not committed."""
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_demo_runs_outside_the_checkout(source, tmp_path):
    prefix = tmp_path / "my env"
    venv.create(prefix, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    # Lends the dependencies at hand. Python does not follow the editable install among them.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    python = prefix / "bin" / "python"
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    call(python, "-m", "pip", "install", *options, source(tmp_path))

    outside = {"cwd": tmp_path, "env": os.environ | {"PATH": os.defpath}}
    where = "from metalloy.workflow.bundle import PROFILES; print(PROFILES)"
    profiles = Path(call(python, "-c", where, **outside).strip())
    assert profiles.is_relative_to(packages)
    assert os.access(profiles / "slurm" / "bin" / "squeue", os.X_OK)
    call(prefix / "bin" / "metalloy", "init", "new", **outside)
    call(prefix / "bin" / "metalloy", "demo", "my demo", **outside)
    assert_demo_succeeded(tmp_path / "my demo")
