from pathlib import Path
from typing import Any

import click

from ggmm_stream.cli.options import channel_option, gallery_option
from ggmm_stream.cli.terminal import progress_bar
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("strangers", required=False, type=_FOLDER)
@click.option("--members", type=_FOLDER, help="Fresh recordings of enrolled people, to see how often they are missed.")
@click.option("--site", default="mic", show_default=True, help="The name of the input to calibrate.")
@click.option("--reset", is_flag=True, help="Go back to the default threshold.")
@channel_option
@gallery_option
@click.pass_obj
def calibrate(
    config: Config, strangers: Path | None, members: Path | None, site: str, reset: bool, channel: int | None
) -> None:
    """Set one input's threshold from recordings made there.

    STRANGERS holds <name>/<recordings> of people who are not enrolled.
    """
    if reset == bool(strangers) or not site:
        raise click.UsageError("give either a folder of strangers or --reset, and a site that is not empty")
    from ggmm_stream.audio.folders import folder_tree
    from ggmm_stream.recognition.calibrate import calibrate_site
    from ggmm_stream.recognition.roster import Roster
    from ggmm_stream.speakers.gallery import Gallery

    gallery = Gallery(config.gallery)
    if not strangers:
        gallery.remove_calibration(site)
        click.echo(f"{site!r} has the default threshold.")
        return
    people = folder_tree(strangers), folder_tree(members) if members else {}
    with progress_bar("Listening", "people") as progress:
        outcome = calibrate_site(Roster(gallery, config), site, *people, channel, progress)

    rows = [("default", outcome.default)] + [("calibrated", outcome.calibrated)] * (outcome.shift is not None)
    click.echo(f"{'Threshold':12}{'Strangers named (95% interval)':40}Members missed")
    for label, errors in rows:
        click.echo(f"{label:12}{_share(errors.strangers_named):40}{_share(errors.members_missed)}")
    if outcome.shift is None:
        raise GgmmError(f"{outcome.shortage}, so nothing was changed; record more people")
    click.echo(f"The threshold for {site!r} is now {outcome.shift:+.2f} from the default.")
    if outcome.shortage:
        click.echo(f"It was raised because strangers were named, but {outcome.shortage} to be sure that is enough.")


def _share(figures: dict[str, Any]) -> str:
    if not figures["of"]:
        return "not measured"
    return "{count} of {of} visits, {percent:.1f}% ({low:.1f} to {high:.1f})".format(**figures)
