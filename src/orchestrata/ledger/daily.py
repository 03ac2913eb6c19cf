"""The day's backup, as a process that a stopping daemon can end: `python -m … LEDGER`."""

import os
import sys
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError
from orchestrata.ledger import backups
from orchestrata.ledger.soundness import Damaged

DAMAGED_STATUS = 3


def made(ledger: Path) -> list[Path]:
    return backups.automatic(ledger, backups.DAILY)


if __name__ == "__main__":
    os.nice(10)
    try:
        backups.write(ledger := Path(sys.argv[1]), backups.dated(ledger, backups.DAILY))
    except (OrchestrataError, OSError) as error:
        print(error)
        sys.exit(DAMAGED_STATUS if isinstance(error, Damaged) else 1)
