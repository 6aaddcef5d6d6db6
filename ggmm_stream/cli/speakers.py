import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from ggmm_stream.audio import RATE
from ggmm_stream.cli.options import gallery_option
from ggmm_stream.cli.terminal import complain, warn
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.text import printable

if TYPE_CHECKING:
    from ggmm_stream.speakers.gallery import Gallery


@click.group()
@gallery_option
def speakers() -> None:
    """List, show, remove, rename, export and import speakers."""


@speakers.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array of names, ids and seconds.")
@click.option("--ignored", is_flag=True, help="List the ignored voices instead.")
@click.option("--check", is_flag=True, help="Verify all the speech too, and exit with 1 if any is damaged.")
@gallery_option
@click.pass_obj
def list_(config: Config, as_json: bool, ignored: bool, check: bool) -> None:
    """Show who is enrolled, and with how much audio."""
    gallery = _gallery(config)
    found, problems = (gallery.ignored if ignored else gallery).speakers(verify=check)
    if as_json:
        rows = [{"name": each.name, "speaker_id": each.id, "seconds": round(each.seconds, 2)} for each in found]
        print(json.dumps(rows, ensure_ascii=False))
    else:
        sys.stdout.writelines(f"{speaker.seconds:6.1f} s  {speaker.name}\n" for speaker in found)
    if not (found or problems or ignored):
        click.echo(f"Nobody is enrolled in {config.gallery}; use `ggmm-stream enroll`.", err=True)
    for problem in problems:
        warn(problem)
    if check and problems:
        raise SystemExit(1)


@speakers.command()
@click.argument("name")
@gallery_option
@click.pass_obj
def remove(config: Config, name: str) -> None:
    """Erase a speaker's speech and models, or an ignored voice's."""
    gallery = _gallery(config)
    print(f"Removed {(gallery.ignored if name in gallery.ignored else gallery).remove(name)}")


@speakers.command()
@click.argument("name")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@gallery_option
@click.pass_obj
def show(config: Config, name: str, as_json: bool) -> None:
    """List a speaker's recordings."""
    gallery = _gallery(config)
    header = gallery.record(name := gallery.enrolled_name(name)).header
    rows = [
        {
            "number": number,
            "seconds": round(length / RATE, 2),
            "kind": "confirmed" if origin.confirmed else "enrolled",
            "date": origin.date and origin.date.astimezone().isoformat(),
            "input": origin.input,
        }
        for number, (length, origin) in enumerate(zip(header.lengths, header.origins, strict=True), 1)
    ]
    if as_json:
        print(json.dumps({"name": name, "speaker_id": header.id, "recordings": rows}, ensure_ascii=False))
        return
    print(f"{name} (speaker_id {header.id})")
    for row in rows:
        date, through = str(row["date"] or "")[:16].replace("T", " "), printable(str(row["input"] or ""))
        print(f"{row['number']:4}  {row['seconds']:6.1f} s  {row['kind']:9}  {date:16}  {through}".rstrip())


@speakers.command()
@click.argument("name")
@click.argument("numbers", nargs=-1, required=True, type=click.IntRange(1), metavar="NUMBER...")
@gallery_option
@click.pass_obj
def forget(config: Config, name: str, numbers: tuple[int, ...]) -> None:
    """Erase some of a speaker's recordings, as `show` numbers them."""
    _gallery(config).forget(name, set(numbers))
    print(f"Erased {len(set(numbers))} of {name}'s recordings; the later ones have new numbers")


@speakers.command()
@click.argument("old")
@click.argument("new")
@gallery_option
@click.pass_obj
def rename(config: Config, old: str, new: str) -> None:
    """Give a speaker another name."""
    print(f"Renamed to {_gallery(config).rename(old, new)}")


@speakers.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@click.argument("names", nargs=-1, metavar="[NAME]...")
@gallery_option
@click.pass_obj
def export(config: Config, file: str, names: tuple[str, ...]) -> None:
    """Write everyone, or some, to FILE (- for a pipe)."""
    from ggmm_stream.speakers.transfer import export_file, export_speakers

    if file == "-" and sys.stdout.isatty():
        raise click.UsageError("an export is binary; give a file name or a pipe")
    with nullcontext(sys.stdout.buffer) if file == "-" else export_file(Path(file)) as out:
        written, problems = export_speakers(_gallery(config), out, names)
        if problems and file != "-" and Path(file).exists():  # it may hold the only sound copy
            complain("\n".join(problems))
            raise GgmmError(f"{file!r} was left as it was; repair from it with import --replace, or choose a new name")
    click.echo(f"Exported {len(written)} of {len(written) + len(problems)} speakers", err=file == "-")
    if problems:
        complain("\n".join(problems))
        raise SystemExit(1)


@speakers.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--replace", is_flag=True, help="Take the export's speech for names that are enrolled already.")
@click.option("--mirror", is_flag=True, help="As --replace, and erase everyone who is not in the export.")
@gallery_option
@click.pass_obj
def import_(config: Config, file: IO[bytes], replace: bool, mirror: bool) -> None:
    """Enrol the speakers of an export (- for a pipe)."""
    from ggmm_stream.speakers.transfer import import_speakers

    changes = import_speakers(_gallery(config), file, "mirror" if mirror else "replace" if replace else "new")
    for verb, names in (("Removed", changes.removed), ("Replaced", changes.replaced), ("Added", changes.added)):
        sys.stdout.writelines(f"{verb} {name}\n" for name in names)
    if changes.unchanged:
        print(f"{len(changes.unchanged)} unchanged")
    if changes.lacking:
        raise GgmmError(f"the export has no sound speech for {', '.join(map(repr, changes.lacking))}; try an older one")


def _gallery(config: Config) -> "Gallery":
    from ggmm_stream.speakers.gallery import Gallery

    return Gallery(config.gallery)
