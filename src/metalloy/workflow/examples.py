"""Starting points: a commented config, and a simulated study that it describes."""

import logging
import os
from pathlib import Path
from typing import Any

from metalloy.errors import InputError
from metalloy.formats.atomic import atomic_path
from metalloy.workflow.bundle import EXAMPLE_CONFIG

log = logging.getLogger(__name__)

_DEMO_HEADING = "# Written by `metalloy demo`. The data are simulated.\n"
_DEMO_COHORTS = """
cohorts:
  biobank:
    summaries: {disease: data/biobank.regenie}
"""


def init(folder: str | os.PathLike[str]) -> Path:
    """Write a commented config.yaml into `folder`, and return its path."""
    config = Path(folder) / EXAMPLE_CONFIG.name
    if config.exists():
        raise InputError(f"{config} exists already. Edit it, or choose another folder.")
    _write(config, EXAMPLE_CONFIG.read_text(encoding="utf-8"))
    log.info("Wrote %s. Edit it, then check it with `metalloy run CONFIG --dry-run`.", config)
    return config


def write_demo(folder: str | os.PathLike[str]) -> Path:
    """Write the example study and its config, unless they are there. Returns the config's path."""
    from metalloy.workflow.simulation import simulate

    config, data = Path(folder) / EXAMPLE_CONFIG.name, Path(folder) / "data"
    if config.exists():
        if not config.read_bytes().startswith(_DEMO_HEADING.encode()):
            raise InputError(f"{config} is not the demo's. Choose a new folder for the demo.")
    elif data.exists():
        raise InputError(f"{data} exists already. Choose a new folder for the demo.")
    else:
        _write(config, _DEMO_HEADING + EXAMPLE_CONFIG.read_text(encoding="utf-8") + _DEMO_COHORTS)
    if not data.exists():
        # Under another name until it is whole, so that a killed demo can be started again.
        unfinished = data.with_name(".partial-data")
        simulate(unfinished)
        unfinished.rename(data)
        log.info("Simulated a study in %s. Its true effects are in planted.tsv.", data)
    return config


def demo(folder: str | os.PathLike[str], **options: Any) -> Path:
    """Write the example study into `folder` and `run` it with `options`. Returns the outdir."""
    from metalloy.workflow.run import run

    return run(write_demo(folder), **options)


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
