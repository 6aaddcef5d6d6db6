"""Unlock a door for a listed number, that person's voice and their PIN. A recording passes, hence the PIN."""

import getpass
import hashlib
import hmac
import json
import logging
import os
import queue
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from ggmm_stream import Control, Gallery, GgmmError, Utterance
from ggmm_stream.config import load_config

VOICE_TRIES = 2
SPEAK_WITHIN_S, PIN_WITHIN_S = 8, 15
LONGEST_PROMPT_S, ECHO_S = 10, 0.3
ATTEMPTS = 3  # wrong PINs in a row before a person is shut out
SHUT_OUT_S = 15 * 60

log = logging.getLogger("door")


@dataclass(frozen=True)
class Person:
    speaker_id: str  # it outlasts a rename, and is never someone else's
    name: str  # when they were listed
    salt: str
    digest: str

    def has_pin(self, pin: str) -> bool:
        return hmac.compare_digest(digest(pin, self.salt), self.digest)


class Refused(Exception):
    """The message is for the log. The visitor is told only that they were refused."""


class Door:
    def __init__(self, pins: Path, source: str, tell: Callable[[str], None], keypad: "queue.Queue[str | None]") -> None:
        self._pins_file, self._people = pins, read_people(pins)
        self._wrong_file = pins.with_name(f"{pins.stem}-wrong.json")
        self._source, self._tell, self._keypad, self._control = source, tell, keypad, Control()

    def admit(self, number: str) -> str:
        """Lead a visitor through, and return the name of the person who may come in."""
        person = self._listed(number)
        phrases = self._check_voice(person)
        self._check_pin(person)
        if self._listed(number) != person:
            raise Refused(f"{person.name} was listed anew meanwhile")
        threading.Thread(target=self._learn, args=(person, phrases)).start()  # the lock need not wait for it
        return str(phrases[-1].speaker)

    def _ask(self, text: str) -> None:
        """The door must not take its own voice for the visitor's, nor anything said before it."""
        self._control.pause(LONGEST_PROMPT_S, source=self._source)
        self._tell(text)
        self._control.pause(ECHO_S, source=self._source)

    def _listed(self, number: str) -> Person:
        """The list is read each time, so that a removal holds at once."""
        try:
            self._people = read_people(self._pins_file)
        except (GgmmError, OSError) as error:
            log.error("%s; the last good list stays in force", error)
        if number not in self._people:
            raise Refused("that number is not listed")  # it may be a PIN, typed too soon
        person = self._people[number]
        count, last = read_json(self._wrong_file).get(person.salt, (0, 0))
        if count >= ATTEMPTS and abs(time.time() - last) < SHUT_OUT_S:
            raise Refused(f"{person.name} is shut out after {count} wrong PINs")
        return person

    def _check_voice(self, person: Person) -> list[Utterance]:
        phrases = []
        for prompt in ["Say a sentence.", *["Once more, please."] * (VOICE_TRIES - 1)]:
            self._ask(prompt)
            phrases.append(self._control.verify(person.speaker_id, source=self._source, timeout=SPEAK_WITHIN_S))
            if phrases[-1].speaker:
                return phrases
        words = shlex.join([person.name, "--source", self._source])
        raise Refused(
            f"the voice was not {person.name}'s ({phrases[-1].reason or 'no speech'}). If it was, have them speak "
            f"there again, and within a minute run: ggmm-stream why {words}; ggmm-stream confirm {words}"
        )

    def _check_pin(self, person: Person) -> None:
        while not self._keypad.empty() and self._keypad.queue[0] is not None:
            self._keypad.get()  # keys that were pressed before they were asked for
        self._ask("Type your PIN.")
        try:
            pin = self._keypad.get(timeout=PIN_WITHIN_S)
        except queue.Empty:
            raise Refused(f"no PIN came for {person.name}") from None
        if pin is None:
            raise EOFError
        # The try is counted before it is judged, so that cutting the power gains nothing. A new PIN has a new salt.
        wrong = read_json(self._wrong_file)
        count, _ = wrong.pop(person.salt, (0, 0))
        write_json(self._wrong_file, wrong | {person.salt: (count + 1, time.time())})
        if not person.has_pin(pin):
            raise Refused(f"wrong PIN for {person.name}")
        write_json(self._wrong_file, wrong)

    def _learn(self, person: Person, phrases: list[Utterance]) -> None:
        """The PIN vouches for a near miss too. The daemon refuses one that did not come close."""
        for phrase in phrases:
            with suppress(GgmmError):
                self._control.confirm(person.speaker_id, source=self._source, utterance=phrase.utterance)


def digest(pin: str, salt: str) -> str:
    return hashlib.scrypt(pin.encode(errors="replace"), salt=bytes.fromhex(salt), n=2**14, r=8, p=1).hex()


def read_people(path: Path) -> dict[str, Person]:
    try:
        people = {number: Person(**fields) for number, fields in read_json(path).items()}
        if all(bytes.fromhex(person.salt) and bytes.fromhex(person.digest) for person in people.values()):
            return people
    except (ValueError, TypeError):
        pass
    raise GgmmError(f"{path} is damaged, or is from the first release; delete it and list everyone again")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())} if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise GgmmError(f"{path} is damaged ({error})") from error


def write_json(path: Path, contents: dict[str, Any]) -> None:
    draft = path.with_name(path.name + ".new")
    draft.unlink(missing_ok=True)
    with draft.open("x", encoding="utf-8") as file:
        if os.geteuid() == 0:  # the guard, whose folder this is, must be able to read it
            os.fchown(file.fileno(), path.absolute().parent.stat().st_uid, -1)
        print(json.dumps(contents, ensure_ascii=False, indent=2), file=file, flush=True)
        os.fsync(file.fileno())
    draft.replace(path)


def read_keypad(prompt: str = "") -> str:
    """A USB keypad or badge reader is a keyboard: it types digits and Enter."""
    return (getpass.getpass(prompt) if sys.stdin.isatty() else input()).strip()


@click.group(help=__doc__)
@click.option("--pins", type=click.Path(dir_okay=False, path_type=Path), default="pins.json", show_default=True)
@click.pass_context
def main(ctx: click.Context, pins: Path) -> None:
    os.umask(0o077)
    ctx.obj = pins


@main.command()
@click.argument("name")
@click.argument("number")
@click.pass_obj
def allow(pins: Path, name: str, number: str) -> None:
    """List an enrolled person under the NUMBER that they type, or that their badge does, and ask for their PIN."""
    gallery, people = Gallery(load_config().gallery), read_people(pins)
    speaker = gallery.speaker(gallery.enrolled_name(name))
    if number in people and people[number].speaker_id != speaker.id:
        raise click.ClickException(f"{people[number].name} has that number; revoke them first")
    pin, salt = read_keypad(f"PIN for {speaker.name}: "), os.urandom(16).hex()
    if not (pin.isascii() and pin.isdigit() and len(pin) >= 4):
        raise click.ClickException("a PIN has four digits or more")
    origins = gallery.record(speaker.name).header.origins
    if confirmed := {place for place, origin in enumerate(origins, 1) if origin.confirmed}:
        gallery.forget(speaker.name, confirmed)  # whoever knew an earlier PIN could have had their own voice learnt
        print(f"Forgot {len(confirmed)} confirmed recordings of {speaker.name}.")
    people = {listed: person for listed, person in people.items() if person.speaker_id != speaker.id}
    people[number] = Person(speaker.id, speaker.name, salt, digest(pin, salt))
    write_json(pins, {listed: asdict(person) for listed, person in people.items()})


@main.command()
@click.argument("who", metavar="NAME|NUMBER")
@click.pass_obj
def revoke(pins: Path, who: str) -> None:
    """Take a person off the list."""
    people, names = read_people(pins), {}
    with suppress(GgmmError):  # the guard's own user cannot read the gallery
        names = {speaker.id: speaker.name for speaker in Gallery(load_config().gallery).speakers()[0]}
    labels = {number: names.get(person.speaker_id, person.name) for number, person in people.items()}
    kept = {number: asdict(person) for number, person in people.items() if who not in (number, labels[number])}
    if len(kept) == len(people):
        raise click.ClickException(f"{who} is not listed in {pins}; these are: {', '.join(labels.values())}")
    write_json(pins, kept)


@main.command()
@click.option("--source", default="mic", show_default=True, help="The input at this door.")
@click.option("--say", metavar="PROGRAM", help="Speaks each prompt, which it gets as its argument; such as espeak-ng.")
@click.option("--log", "log_file", default="door.log", show_default=True)
@click.argument("unlock", nargs=-1, required=True)
@click.pass_obj
def guard(pins: Path, source: str, say: str | None, log_file: str, unlock: tuple[str, ...]) -> None:
    """Run the command UNLOCK for each person who is let in."""
    for program in filter(None, (unlock[0], say)):
        if not shutil.which(program):
            raise click.ClickException(f"{program!r} is not a program; give its arguments as separate words")
    handlers = logging.StreamHandler(), logging.FileHandler(log_file, encoding="utf-8")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%F %T", handlers=handlers)
    keypad: queue.Queue[str | None] = queue.Queue()

    def tell(text: str) -> None:
        print(text, flush=True)
        if say:
            with suppress(subprocess.TimeoutExpired):
                subprocess.run([say, text], stdin=subprocess.DEVNULL, timeout=LONGEST_PROMPT_S)

    def read_keys() -> None:
        with suppress(EOFError):
            while True:
                with suppress(UnicodeError):
                    keypad.put(read_keypad())
        keypad.put(None)

    door = Door(pins, source, tell, keypad)
    threading.Thread(target=read_keys, daemon=True).start()
    print("Type your number, or show your badge.", flush=True)
    with suppress(EOFError):
        for number in iter(keypad.get, None):
            try:
                name = door.admit(number)
            except (Refused, GgmmError, OSError) as refusal:
                log.warning("refused: %s", refusal)
                tell("Sorry, that did not work.")
            else:
                log.info("let in %s (number %s)", name, number)
                tell(f"Welcome, {name}.")
                if failure := subprocess.run(unlock, stdin=subprocess.DEVNULL).returncode:
                    log.error("the unlock command failed with status %d", failure)


if __name__ == "__main__":
    try:
        main()
    except (GgmmError, OSError) as error:
        sys.exit(f"Error: {error}")
