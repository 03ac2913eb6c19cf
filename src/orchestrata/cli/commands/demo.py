import click

from orchestrata.cli import common


@click.command()
@common.json_option
def demo(as_json: bool) -> int:
    """See the main job on a sample repository, with no key or account.

    Only the model is scripted. The demo uses a temporary folder, and leaves nothing behind.
    """
    from orchestrata.cli.demo.show import run_demo

    return run_demo(as_json)
