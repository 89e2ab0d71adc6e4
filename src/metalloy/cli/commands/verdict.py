from pathlib import Path

import click


@click.command()
@click.argument("diagnostics", nargs=-1, required=True, type=click.Path(path_type=Path))
def command(diagnostics: tuple[Path, ...]) -> None:
    """Print the findings in diagnostics.tsv files; fail on an error."""
    from metalloy.steps.verdict import verdict

    verdict(diagnostics)
