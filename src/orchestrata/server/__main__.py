"""How a client starts the daemon on demand: `python -m orchestrata.server STATE_FOLDER`."""

import sys
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError
from orchestrata.server.daemon import IDLE_SECONDS, serve

if __name__ == "__main__":
    try:
        serve(Path(sys.argv[1]), idle_seconds=IDLE_SECONDS)
    except OrchestrataError as error:
        sys.exit(str(error))
