from contextlib import closing
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ggmm_stream.cli.options import channel_option, connect_option, gallery_option, site_option, source_option
from ggmm_stream.cli.terminal import complain, progress_bar, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.spec import Input, parse_inputs

if TYPE_CHECKING:
    from ggmm_stream.enrolment.enroller import Enroller
    from ggmm_stream.speakers.gallery import Mode

USUAL_SECONDS = 20


@click.command()
@click.argument("name", required=False)
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(readable=False, path_type=Path))
@click.option("--add", is_flag=True, help="Extend the speech of someone already enrolled.")
@click.option("--replace", is_flag=True, help="Discard the speech of someone already enrolled.")
@click.option("--from-dir", type=click.Path(path_type=Path), metavar="DIR", help="Enrol DIR/<name>/<recordings>.")
@click.option("--mic", is_flag=True, help="Record from the microphone.")
@source_option
@click.option("--force", is_flag=True, help="Store the speech even if it seems to be in more than one voice.")
@click.option("--device", help="With --mic: part of a name from `devices`.  [default: the daemon's microphone]")
@click.option(
    "--seconds", type=click.IntRange(5, 120), help="With --mic or --source: how much speech to collect.  [default: 20]"
)
@site_option
@channel_option
@gallery_option
@connect_option
@click.pass_obj
def enroll(
    config: Config,
    name: str | None,
    files: tuple[Path, ...],
    add: bool,
    replace: bool,
    from_dir: Path | None,
    mic: bool,
    source: str | None,
    force: bool,
    device: str | None,
    seconds: int | None,
    site: str | None,
    channel: int | None,
) -> None:
    """Enrol a voice from recordings, the microphone or the running daemon.

    Give about 20 s of one person's speech, with their consent.
    """
    if add and replace:
        raise click.UsageError("give --add or --replace, not both")
    if [bool(files), mic, bool(source), bool(from_dir)].count(True) != 1 or (name is None) != bool(from_dir):
        raise click.UsageError("give NAME FILE..., or NAME --mic, or NAME --source INPUT, or --from-dir DIR")
    if (device and not mic) or (seconds and not (mic or source)) or (source and (site or channel)):
        raise click.UsageError("--device goes with --mic, and --seconds with --mic or --source, which takes no others")
    if name is not None and source:
        _from_daemon(
            config, name, source=source, seconds=seconds or USUAL_SECONDS, add=add, replace=replace, force=force
        )
        return

    from ggmm_stream.audio.folders import folder_tree
    from ggmm_stream.enrolment.enroller import Enroller
    from ggmm_stream.recognition.roster import Roster
    from ggmm_stream.speakers.gallery import Gallery

    usual = _daemons_microphone(config) if mic and not device else Input("", "mic", device or "")
    mode: Mode = "add" if add else "replace" if replace else "new"
    enroller, refused = Enroller(config, mode, warn, site=site or usual.name or None, force=force), 0
    people = folder_tree(from_dir) if from_dir else {name or "": list(files)}
    if name is not None and mic:
        _from_microphone(enroller, name, usual.address, channel or usual.channel, seconds or USUAL_SECONDS)
    else:
        refused = _from_files(enroller, people, channel)
    if refused < len(people):
        with progress_bar("Building models", "speakers") as progress:
            _advise(enroller.finish(Roster(Gallery(config.gallery), config, progress)))
    if refused and from_dir:
        raise GgmmError(f"{refused} of {len(people)} people were left as they were; put that right and use --add")
    if refused:
        raise SystemExit(1)


def _from_files(enroller: "Enroller", people: dict[str, list[Path]], channel: int | None) -> int:
    """Return how many people were refused."""
    from ggmm_stream.enrolment.enroller import Refused

    refused = 0
    with progress_bar("Enrolling", "people") as progress:
        for done, (name, paths) in enumerate(people.items()):
            progress(done, len(people))
            try:
                print(enroller.enrol_files(name, paths, channel), flush=True)
            except Refused as error:
                complain(str(error))
                refused += 1
    return refused


def _from_microphone(enroller: "Enroller", name: str, device: str, channel: int | None, seconds: int) -> None:
    from ggmm_stream.enrolment.live import record
    from ggmm_stream.sources.microphone import Microphone

    name = enroller.admit(name)
    with closing(Microphone(device, channel).blocks()) as blocks, progress_bar("Listening", "s of speech") as progress:
        first = next(blocks)
        _invite(seconds)
        take = record(chain([first], blocks), seconds, enroller.model.vad, progress)
    print(enroller.enrol(name, [take]), flush=True)


def _from_daemon(config: Config, name: str, **request: Any) -> None:
    from ggmm_stream.client.control import Control

    with progress_bar("Listening", "s of speech") as bar:
        invite = cache(_invite)

        def progress(found_s: float, wanted_s: float) -> None:
            invite(wanted_s)
            bar(found_s, wanted_s)

        outcome = Control(config=config).enroll(name, **request, progress=progress)
    for warning in outcome["warnings"]:
        warn(warning)
    print(outcome["summary"])
    _advise(outcome["advice"])


def _invite(seconds: float) -> None:
    click.echo(f"Talk or read aloud in your usual voice for {seconds:g} s.", err=True)


def _advise(advice: str) -> None:
    if advice:
        click.echo(f"Advice: {advice}", err=True)


def _daemons_microphone(config: Config) -> Input:
    return next((source for source in parse_inputs(config.inputs) if source.kind == "mic"), Input("", "mic", ""))
