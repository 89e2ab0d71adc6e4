from pathlib import Path
from typing import Any

import click

from metalloy.cli.options import options_from, settings_from, threads_option
from metalloy.cli.study import PATH, analyses_from, arguments_from, study_options
from metalloy.settings.mixed import MixedSettings


@click.command("mixed")
@study_options
@click.option("--meta", type=PATH, help="The table of `pool` or `joint` whose hits are fitted.")
@options_from(MixedSettings)
@threads_option
@click.option("--out", type=PATH, required=True, help="The table, such as mixed.tsv.gz.")
def command(meta: Path | None, out: Path, threads: int, **values: Any) -> None:
    """Fit the hits with effects that vary between cohorts.

    Sets the mixed model on the individual data beside univariate and multivariate random-effects
    pooling.
    """
    settings = settings_from(MixedSettings, values)
    from metalloy.steps.mixed import fit_mixed_table, mixed

    if values["stored"]:
        fit_mixed_table(analyses_from(values), meta, out, settings, threads, values["catalogues"])
    else:
        mixed(out=out, meta=meta, threads=threads, **arguments_from(values), **vars(settings))
