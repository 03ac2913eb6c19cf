"""Having `go test` name its tests, which by default it only does when they fail."""

import re
from pathlib import Path

from msgspec.structs import replace

from orchestrata.config.system import RUN_FOLDER
from orchestrata.sandbox.profile import Profile

# Unlike `-v`, this means nothing to Go's other commands.
_FLAG = "-test.v"
# The lines that the flag adds. They would push a failure out of the output that we keep.
CHATTER = re.compile(rb"=== (RUN|PAUSE|CONT|NAME) |\s*--- PASS: \S+ \([\d.]+s\)$")


def verbose(profile: Profile) -> Profile:
    """It goes in Go's settings file, as Makefiles pass a `GOFLAGS` variable to `go build`."""
    if flags := profile.env.get("GOFLAGS"):
        return replace(profile, env=profile.env | {"GOFLAGS": f"{flags} {_FLAG}"})
    file = Path(profile.env.get("GOENV", RUN_FOLDER / "go.env"))
    if file.parent != RUN_FOLDER:
        return profile
    settings = profile.files.get(file, b"") + f"GOFLAGS={_FLAG}\n".encode()
    return replace(
        profile, env=profile.env | {"GOENV": str(file)}, files=profile.files | {file: settings}
    )
