import fcntl
import os

import pytest

from tests.support.workflow import succeed, write_study


@pytest.fixture
def study(tmp_path):
    """The config of a tiny study that has not been run."""
    return write_study(tmp_path)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The config of a tiny study after a run with every stage. Tests change only copies of it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = base / 'l\'été [1] "$(touch pwned)" {x}'
    with (base / "finished.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "stderr").exists():
            config = write_study(folder, joint=True, mixed={"significance": 1e-4})
            (folder / "stderr").write_text(succeed("run", config, "--cores", 2).stderr)
    return folder / "config.yaml"
