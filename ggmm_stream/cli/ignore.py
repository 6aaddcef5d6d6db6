from pathlib import Path

import click

from ggmm_stream.cli.options import channel_option, gallery_option, site_option
from ggmm_stream.cli.terminal import warn
from ggmm_stream.config import Config


@click.command()
@click.argument("label")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False, path_type=Path))
@site_option
@channel_option
@gallery_option
@click.pass_obj
def ignore(config: Config, label: str, files: tuple[Path, ...], site: str | None, channel: int | None) -> None:
    """Never give a name to a voice, such as the device's own or a cleaner's.

    Some of its speech is stored, so a person must consent.
    """
    from ggmm_stream.enrolment.enroller import Enroller

    voice = Enroller(config, "new", warn, site=site).ignore(label, files, channel)
    print(f"Ignoring {voice.name}. {voice.seconds:.1f} s of that voice is stored, until `speakers remove` erases it.")
