from pathlib import Path
from typing import Any

import click

from ggmm_stream.cli.options import channel_option, gallery_option, site_option
from ggmm_stream.cli.terminal import progress_bar, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("strangers", required=False, type=_FOLDER)
@click.option("--members", type=_FOLDER, help="Fresh recordings of enrolled people, to see how often they are missed.")
@site_option
@click.option("--dry-run", is_flag=True, help="Measure, and store nothing.")
@click.option("--force", is_flag=True, help="Store a threshold even if it shuts most members out.")
@click.option("--reset", is_flag=True, help="Erase the calibration.")
@channel_option
@gallery_option
@click.pass_obj
def calibrate(
    config: Config,
    strangers: Path | None,
    members: Path | None,
    site: str | None,
    dry_run: bool,
    force: bool,
    reset: bool,
    channel: int | None,
) -> None:
    """Set one input's threshold from recordings made there.

    STRANGERS holds <name>/<recordings> of people who are not enrolled.
    """
    if reset == bool(strangers) or (reset and dry_run):
        raise click.UsageError("give either a folder of strangers or --reset")
    if site is None and len(config.inputs) > 1:
        raise click.UsageError(f"say with --site which input is meant: {', '.join(config.input_names)}")
    from ggmm_stream.audio.folders import folder_tree
    from ggmm_stream.recognition.calibrate import Calibrator
    from ggmm_stream.recognition.roster import Roster
    from ggmm_stream.speakers.gallery import Gallery

    gallery, site = Gallery(config.gallery), config.site(site)
    if not strangers:
        gallery.remove_calibration(site)
        click.echo(f"{site!r} has the default threshold.")
        return
    if site not in config.input_names:
        warn(f"the configuration has no input named {site!r}; a daemon uses this calibration only for one of that name")
    people = folder_tree(strangers), folder_tree(members) if members else {}
    with progress_bar("Listening", "people") as progress:
        outcome = Calibrator(Roster(gallery, config), site, channel, progress).measure(*people)

    rows = [("default", outcome.default)] + [("calibrated", outcome.calibrated)] * bool(outcome.calibration)
    click.echo(f"{'Threshold':12}{'Strangers named (95% interval)':40}Members missed")
    for label, errors in rows:
        click.echo(f"{label:12}{_share(errors.strangers_named):40}{_share(errors.members_missed)}")
    if not (calibration := outcome.calibration):
        raise GgmmError(f"{outcome.shortage}, so nothing was changed; record more people")
    if outcome.shuts_members_out and not force:
        raise GgmmError(
            "that threshold would shut most members out, so nothing was changed; check that no member is among the "
            "strangers, enrol the members through this input, or use --force"
        )
    if not dry_run:
        calibration.save(gallery, site)
    click.echo(
        f"The threshold for {site!r} {'would be' if dry_run else 'is now'} {calibration.shift:+.2f} from the default."
    )
    if outcome.shortage:
        click.echo(f"It was raised because strangers were named, but {outcome.shortage} to be sure that is enough.")
    if calibration.voices and not dry_run:
        click.echo(
            f"Models of {len(calibration.voices)} voices are stored, with no names or audio; --reset erases them."
        )


def _share(figures: dict[str, Any]) -> str:
    if not figures["of"]:
        return "not measured"
    return "{count} of {of} visits, {percent:.1f}% ({low:.1f} to {high:.1f})".format(**figures)
