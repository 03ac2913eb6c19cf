import os
from pathlib import Path

import click

from orchestrata.cli import common, restoring
from orchestrata.cli.progress import working


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@common.json_option
def restore(file: Path, as_json: bool) -> None:
    """Go back to a backup. The ledger that is there now is kept beside it."""
    from orchestrata.kernel.storage import restore as storage

    with restoring.without_daemon(), working("restoring"):
        result = storage.restore(os.environ, file.absolute())
    restoring.show(result, as_json)
