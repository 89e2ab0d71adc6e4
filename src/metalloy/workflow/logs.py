"""The warnings in the jobs' logs, which nobody opens after a run that has succeeded."""

import logging
import re
from pathlib import Path

from metalloy.workflow.jobs import LOGS, Plan

log = logging.getLogger(__name__)

_WARNING = re.compile(r"^Warning: (?:\./)?(.*)", re.MULTILINE)
_MOST_SHOWN = 20


def repeat_warnings(outdir: Path, plan: Plan) -> None:
    """Each once, and only those of the plan's jobs: the logs of earlier configs stay behind."""
    labels: dict[str, str] = {}
    for path in sorted((outdir / LOGS).glob("*/*.log")):
        if job := plan.jobs.get(path.name.split(".")[0]):
            for warning in _WARNING.findall(path.read_text(errors="replace")):
                labels.setdefault(warning, job.label)
    for warning, label in list(labels.items())[:_MOST_SHOWN]:
        log.warning("%s: %s", label, warning)
    if len(labels) > _MOST_SHOWN:
        log.warning("%d more warnings are in %s.", len(labels) - _MOST_SHOWN, outdir / LOGS)
