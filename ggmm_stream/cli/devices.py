import shlex

import click

from ggmm_stream.errors import GgmmError
from ggmm_stream.text import printable


@click.command()
def devices() -> None:
    """List the microphones, as `run --input` takes them."""
    from ggmm_stream.sources.microphone import list_microphones

    microphones = list_microphones()
    if not microphones:
        raise GgmmError("there is no microphone; one that is unplugged or held by another program is not listed")
    for each in microphones:
        source = shlex.quote("mic:" + printable(each["name"]))
        click.echo(f"{source:<40} {each['rate']:>6} Hz{'  (default)' * each['default']}")
