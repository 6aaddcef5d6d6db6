from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ggmm_stream.cli.options import channel_option, gallery_option
from ggmm_stream.cli.terminal import complain, progress_bar, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.spec import Input, parse_inputs

if TYPE_CHECKING:
    from ggmm_stream.enrolment.enroller import Enroller


@click.command()
@click.argument("name", required=False)
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(readable=False, path_type=Path))
@click.option("--add", is_flag=True, help="Extend the speech of someone already enrolled.")
@click.option("--replace", is_flag=True, help="Discard the speech of someone already enrolled.")
@click.option("--from-dir", type=click.Path(path_type=Path), metavar="DIR", help="Enrol DIR/<name>/<recordings>.")
@click.option("--mic", is_flag=True, help="Record from the microphone.")
@click.option("--device", help="With --mic: part of a name from `devices`.  [default: the daemon's microphone]")
@click.option("--seconds", type=click.IntRange(5, 120), help="With --mic: how much speech to collect.  [default: 20]")
@channel_option
@gallery_option
@click.pass_obj
def enroll(
    config: Config,
    name: str | None,
    files: tuple[Path, ...],
    add: bool,
    replace: bool,
    from_dir: Path | None,
    mic: bool,
    device: str | None,
    seconds: int | None,
    channel: int | None,
) -> None:
    """Enrol a voice from recordings or the microphone.

    Give about 20 s of one person's speech, with their consent.
    """
    if add and replace:
        raise click.UsageError("give --add or --replace, not both")
    if [bool(files), mic, bool(from_dir)].count(True) != 1 or (name is None) != bool(from_dir):
        raise click.UsageError("give NAME FILE..., or NAME --mic, or --from-dir DIR")
    if (device or seconds) and not mic:
        raise click.UsageError("--device and --seconds go with --mic")

    from ggmm_stream.audio.folders import folder_tree
    from ggmm_stream.enrolment.enroller import Enroller

    enroller = Enroller(config, "add" if add else "replace" if replace else "new", warn)
    refused = 0
    if name is not None and mic:
        usual = Input("mic", "mic", device) if device else _daemons_microphone(config)
        _from_microphone(enroller, name, usual.address, channel or usual.channel, seconds or 20)
    else:
        people = folder_tree(from_dir) if from_dir else {name or "": list(files)}
        refused = _from_files(enroller, people, channel)
    with progress_bar("Building models", "speakers") as progress:
        enroller.finish(progress)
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
        take = record(
            blocks,
            seconds,
            enroller.model.vad,
            on_ready=lambda: click.echo(f"Talk or read aloud in your usual voice for {seconds} s.", err=True),
            progress=progress,
        )
    print(enroller.enrol(name, [take]), flush=True)


def _daemons_microphone(config: Config) -> Input:
    return next((source for source in parse_inputs(config.inputs) if source.kind == "mic"), Input("mic", "mic", ""))
