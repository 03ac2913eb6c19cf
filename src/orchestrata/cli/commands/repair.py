import os

import click

from orchestrata.cli import common, restoring
from orchestrata.cli.progress import working


@click.command()
@common.json_option
def repair(as_json: bool) -> None:
    """Check the whole ledger, and mend it if it is damaged.

    A new one is made of all that can be read, and the latest backup fills the gaps. The damaged one
    is kept beside it.
    """
    from orchestrata.kernel.storage import restore as storage

    with restoring.without_daemon(), working("checking the ledger"):
        result = storage.repair(os.environ)
    restoring.show(result, as_json)
