"""How a client starts the daemon on demand: `python -m orchestrata.server STATE_FOLDER`."""

import gc
import os
import sys
from pathlib import Path

from orchestrata.domain.errors import OrchestrataError

if __name__ == "__main__":
    # Imports make little garbage, and looking for it all along would be a tenth of the start.
    gc.disable()
    from orchestrata.server.daemon import IDLE_SECONDS, serve

    gc.collect()
    gc.freeze()
    gc.enable()
    try:
        serve(Path(sys.argv[1]), idle_seconds=IDLE_SECONDS)
    except OrchestrataError as error:
        sys.exit(str(error))
    # Everything is closed, and `stop` would only wait for the interpreter to be torn down.
    os._exit(0)
