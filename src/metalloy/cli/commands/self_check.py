from pathlib import Path

import click

_PATH = click.Path(path_type=Path)


@click.command(hidden=True)
@click.argument("analyses", nargs=-1, required=True, type=_PATH)
@click.option("--summary", multiple=True, required=True, type=_PATH, help="Each one's result.")
@click.option("--catalogue", multiple=True, type=_PATH, help="Each genotype set's catalogue.")
@click.option("--meta", required=True, type=_PATH, help="The result of `pool`.")
@click.option("--out", required=True, type=_PATH, help="The table to write.")
def command(
    analyses: tuple[Path, ...],
    summary: tuple[Path, ...],
    catalogue: tuple[Path, ...],
    meta: Path,
    out: Path,
) -> None:
    """Refit top hits and random variants of the workflow's stored ANALYSES with statsmodels."""
    from metalloy.steps.analysis import Analysis
    from metalloy.steps.self_check import self_check

    self_check([Analysis.load(path) for path in analyses], summary, meta, out, catalogue)
