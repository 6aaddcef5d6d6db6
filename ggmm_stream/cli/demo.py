from contextlib import closing

import click


@click.command()
def demo() -> None:
    """Watch it work, with no microphone or set-up."""
    from ggmm_stream.demo.show import lines

    with closing(lines()) as table:
        for line in table:
            click.echo(line)
