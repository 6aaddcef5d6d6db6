from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ggmm_stream.cli.options import gallery_option
from ggmm_stream.cli.terminal import complain, progress_bar, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError

if TYPE_CHECKING:
    from ggmm_stream.enrolment.trainer import Trainer


@click.command()
@click.argument("name", required=False)
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(readable=False, path_type=Path))
@click.option("--add", is_flag=True, help="Extend the speech of someone already enrolled.")
@click.option("--replace", is_flag=True, help="Discard the speech of someone already enrolled.")
@click.option("--from-dir", type=click.Path(path_type=Path), metavar="DIR", help="Enrol DIR/<name>/<recordings>.")
@click.option("--mic", is_flag=True, help="Record from the microphone.")
@click.option("--device", help="With --mic: part of a name from `devices`.  [default: the daemon's microphone]")
@click.option("--seconds", type=click.IntRange(5, 120), help="With --mic: how much speech to collect.  [default: 20]")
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

    from ggmm_stream.audio.decoding import folder_tree
    from ggmm_stream.enrolment.trainer import Trainer

    trainer = Trainer(config, "add" if add else "replace" if replace else "new", warn)
    refused = 0
    if name is not None and mic:
        _from_microphone(trainer, name, device or _daemons_device(config), seconds or 20)
    else:
        people = folder_tree(from_dir) if from_dir else {name or "": list(files)}
        refused = _from_files(trainer, people)
    with progress_bar("Building models", "speakers") as progress:
        trainer.finish(progress)
    if refused and from_dir:
        raise GgmmError(f"{refused} of {len(people)} people were left as they were; put that right and use --add")
    if refused:
        raise SystemExit(1)


def _from_files(trainer: "Trainer", people: dict[str, list[Path]]) -> int:
    """Return how many people were refused."""
    from ggmm_stream.enrolment.trainer import Refused

    refused = 0
    with progress_bar("Enrolling", "people") as progress:
        for done, (name, paths) in enumerate(people.items()):
            progress(done, len(people))
            try:
                print(trainer.enrol_files(name, paths), flush=True)
            except Refused as error:
                complain(str(error))
                refused += 1
    return refused


def _from_microphone(trainer: "Trainer", name: str, device: str, seconds: int) -> None:
    from ggmm_stream.audio.microphone import Microphone
    from ggmm_stream.enrolment.live import record

    name = trainer.admit(name)
    with closing(Microphone(device).blocks()) as blocks, progress_bar("Listening", "s of speech") as progress:
        take = record(
            blocks,
            seconds,
            trainer.model,
            on_ready=lambda: click.echo(f"Talk or read aloud in your usual voice for {seconds} s.", err=True),
            progress=progress,
        )
    print(trainer.enrol(name, [take]), flush=True)


def _daemons_device(config: Config) -> str:
    from ggmm_stream.audio.inputs import parse_inputs

    return next((source.address for source in parse_inputs(config.inputs) if source.kind == "mic"), "")
