"""The `orchestrata` program."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # Most commands are over once their imports are, and those make no garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from orchestrata.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
