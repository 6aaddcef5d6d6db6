"""Unlock a door for a listed voice followed by that person's own PIN. A recording of a voice passes, hence the PIN."""

import getpass
import hashlib
import hmac
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import click

from ggmm_stream import Decision, GgmmError, Health, Subscriber
from ggmm_stream.client import Event
from ggmm_stream.speakers.names import clean_name

FRESH_S = 4  # the daemon's last word must be this recent
PIN_WITHIN_S = 15  # of the last decision that named the visitor
ATTEMPTS = 3  # wrong PINs in a row before a person is shut out
SHUT_OUT_S = 15 * 60

log = logging.getLogger("door")


class Door:
    def __init__(self, pins: Path) -> None:
        self._pins_file, self._pins = pins, read_pins(pins)
        self._lock = threading.Lock()
        self._heard = 0.0
        self._visitor: Decision | None = None
        self._spent_turn: tuple[str, int] | None = None
        self._wrong: Counter[str] = Counter()
        self._shut_out_until: dict[str, float] = {}

    def hear(self, event: Event) -> None:
        """Silence keeps the visitor while they type. Another voice, or any trouble, sends them away."""
        with self._lock:
            if isinstance(event, Decision):
                self._heard = event.time
                same_turn = self._visitor is not None and turn(self._visitor) == turn(event)
                if event.speaker and turn(event) != self._spent_turn:
                    if not same_turn:
                        print(f"Hello {event.speaker}, type your PIN.", flush=True)
                    self._visitor = event
                elif event.status == "unknown" or (event.status != "no_speech" and not same_turn):
                    self._visitor = None
            elif isinstance(event, Health):
                if event.state != "ok":
                    self._visitor = None
            else:
                log.warning("%s", event.detail)
                self._visitor = None

    def admit(self, pin: str) -> str:
        """The name of the person who may come in. Otherwise PermissionError says why not."""
        with self._lock:
            visitor, now = self._visitor, time.time()
            if abs(now - self._heard) > FRESH_S:
                raise PermissionError("the daemon is silent")
            if not (visitor and visitor.speaker) or now - visitor.time > PIN_WITHIN_S:
                raise PermissionError("no known voice")
            name, pins = visitor.speaker, self._current_pins()
            if name not in pins:
                raise PermissionError(f"{name} is not listed")
            if time.monotonic() < self._shut_out_until.get(name, 0):
                raise PermissionError(f"{name} is shut out after {ATTEMPTS} wrong PINs")
            if not hmac.compare_digest(digest(pin, pins[name]["salt"]), pins[name]["digest"]):
                self._wrong[name] += 1
                if self._wrong[name] >= ATTEMPTS:  # from then on, each wrong PIN costs another wait
                    self._shut_out_until[name] = time.monotonic() + SHUT_OUT_S
                raise PermissionError(f"wrong PIN for {name}")
            self._wrong[name] = 0
            self._visitor, self._spent_turn = None, turn(visitor)
            return name

    def _current_pins(self) -> dict[str, dict[str, str]]:
        """Read each time, so that a removal holds at once."""
        try:
            self._pins = read_pins(self._pins_file)
        except (GgmmError, OSError) as error:
            log.error("%s; the last good list stays in force", error)
        return self._pins


def turn(decision: Decision) -> tuple[str, int]:
    return decision.run_id, decision.turn


def digest(pin: str, salt: str) -> str:
    return hashlib.scrypt(pin.encode(errors="replace"), salt=bytes.fromhex(salt), n=2**14, r=8, p=1).hex()


def read_pins(path: Path) -> dict[str, dict[str, str]]:
    try:
        pins = json.loads(path.read_bytes()) if path.exists() else {}
        return {name: {key: bytes.fromhex(own[key]).hex() for key in ("salt", "digest")} for name, own in pins.items()}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise GgmmError(f"{path} is damaged ({type(error).__name__}: {error})") from error


def write_pins(path: Path, pins: dict[str, dict[str, str]]) -> None:
    draft = path.with_name(path.name + ".new")
    draft.write_text(json.dumps(pins, ensure_ascii=False, indent=2), "utf-8")
    draft.replace(path)


def read_keypad(prompt: str = "") -> str:
    """A USB keypad is a keyboard: it types the PIN and Enter."""
    return (getpass.getpass(prompt) if sys.stdin.isatty() else input()).strip()


@click.group(help=__doc__)
@click.option("--pins", type=click.Path(dir_okay=False, path_type=Path), default="pins.json", show_default=True)
@click.pass_context
def main(ctx: click.Context, pins: Path) -> None:
    os.umask(0o077)
    ctx.obj = pins


@main.command()
@click.argument("name", type=clean_name)
@click.pass_obj
def allow(pins: Path, name: str) -> None:
    """List an enrolled person, and ask for their PIN."""
    pin, salt = read_keypad(f"PIN for {name}: "), os.urandom(16).hex()
    if not (pin.isascii() and pin.isdigit() and len(pin) >= 4):
        raise click.ClickException("a PIN has four digits or more")
    write_pins(pins, read_pins(pins) | {name: {"salt": salt, "digest": digest(pin, salt)}})


@main.command()
@click.argument("name", type=clean_name)
@click.pass_obj
def revoke(pins: Path, name: str) -> None:
    """Take a person off the list."""
    listed = read_pins(pins)
    if not listed.pop(name, None):
        raise click.ClickException(f"{name} is not listed in {pins}; these are: {', '.join(listed)}")
    write_pins(pins, listed)


@main.command()
@click.option("--source", default="mic", show_default=True, help="The input at this door.")
@click.option("--log", "log_file", default="door.log", show_default=True)
@click.argument("unlock", nargs=-1, required=True)
@click.pass_obj
def guard(pins: Path, source: str, log_file: str, unlock: tuple[str, ...]) -> None:
    """Run the command UNLOCK for each person who is let in."""
    if not shutil.which(unlock[0]):
        raise click.ClickException(f"{unlock[0]!r} is not a program; give its arguments as separate words")
    handlers = logging.StreamHandler(), logging.FileHandler(log_file, encoding="utf-8")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", handlers=handlers)
    door, subscriber = Door(pins), Subscriber(source=source)

    def follow() -> None:
        for event in subscriber.events():
            door.hear(event)

    threading.Thread(target=follow, daemon=True).start()
    while True:
        try:
            name = door.admit(read_keypad())
        except (PermissionError, UnicodeError) as refusal:
            log.warning("refused: %s", refusal)
        except EOFError:
            return
        else:
            log.info("let in %s", name)
            if failure := subprocess.run(unlock, stdin=subprocess.DEVNULL).returncode:
                log.error("the unlock command failed with status %d", failure)


if __name__ == "__main__":
    try:
        main()
    except (GgmmError, OSError) as error:
        sys.exit(f"Error: {error}")
