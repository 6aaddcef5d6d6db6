import os
import wave
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import click

from ggmm_stream.audio import RATE
from ggmm_stream.cli.options import connect_option
from ggmm_stream.cli.terminal import progress_bar
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--source", required=True, metavar="INPUT", help="An input of the running daemon.")
@click.option("--seconds", type=click.FloatRange(1, 3600), default=60, show_default=True, help="Ctrl-C ends it sooner.")
@connect_option
@click.pass_obj
def record(config: Config, file: Path, source: str, seconds: float) -> None:
    """Save what an input hears as a WAV file, for `calibrate` and `evaluate`.

    Record people only with their consent.
    """
    from ggmm_stream.client.control import Control

    if os.path.lexists(file):
        raise GgmmError(f"{str(file)!r} exists already; choose another name")
    pieces = Control(config=config).record(seconds, source=source)
    first = next(pieces, b"")  # a refusal must leave no file
    click.echo(f"Recording {source!r} for {seconds:g} s.", err=True)
    with open(file, "xb", opener=partial(os.open, mode=0o600)) as raw, wave.open(raw, "wb") as out:
        out.setparams((1, 2, RATE, 0, "NONE", ""))
        with suppress(KeyboardInterrupt), progress_bar("Recording", "s") as progress:
            for pcm in chain([first], pieces):
                out.writeframes(pcm)
                progress(out.getnframes() / RATE, seconds)
        print(f"Recorded {out.getnframes() / RATE:.1f} s")
