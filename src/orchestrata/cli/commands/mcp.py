import click


@click.command()
@click.option("--json", is_flag=True, expose_value=False, help="No effect: MCP is JSON.")
def mcp() -> None:
    """Serve MCP on stdio, so that a client can submit goals.

    The client can plan a goal, follow it and read its outputs. It cannot approve or land anything.
    """
    import asyncio

    from orchestrata.cli.bridge import serve

    asyncio.run(serve())
