"""The part of a run that `metalloy run` and a bare `snakemake` share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from metalloy.workflow import folder
from metalloy.workflow.config import Config
from metalloy.workflow.inputs import check_inputs
from metalloy.workflow.jobs import Plan
from metalloy.workflow.planning import Planner

log = logging.getLogger(__name__)


@contextmanager
def session(config: Config, cores: int) -> Iterator[Plan]:
    """Check every input, lock the output folder and lay out the plan in it."""
    analyses = check_inputs(config)
    with folder.locked(config.outdir):
        planner = Planner(config, analyses, cores)
        for path in folder.outdated_results(config.outdir, planner.plan):
            log.warning("%s is from an earlier config, and is no longer kept up to date.", path)
        with folder.staged(config.outdir, planner.plan, planner.inputs):
            yield planner.plan
