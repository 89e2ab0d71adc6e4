from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Write a commented DIR/config.yaml to start from."""
    from metalloy.workflow.examples import init

    init(folder)
