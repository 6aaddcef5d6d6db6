from pathlib import Path

import click


@click.command()
@click.argument("name", type=click.Path(dir_okay=False, path_type=Path))
def keygen(name: Path) -> None:
    """Make a key pair for the network: NAME.key to hand out, and NAME.key_secret to keep."""
    from ggmm_stream.keys import create_keys

    public, secret = create_keys(name)
    click.echo(f"public key: {public}\nsecret key: {secret}")
