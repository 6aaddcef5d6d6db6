"""The real daemon where every program looks for it, with a voice that never stops in place of the microphone."""

import itertools
import os
import signal
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support import voices
from support.daemon import pcm
from support.scripted import Program


def configure(settings):
    path = Path(os.environ["XDG_CONFIG_HOME"], "ggmm-stream", "config.toml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings)


@contextmanager
def speaking(voice, command="ggmm-stream run", settings=""):
    configure(f'inputs = ["mic=-"]\n{settings}')
    audio, over = pcm(voices.samples(voices.speech(voice))), threading.Event()

    def speak():
        with suppress(BrokenPipeError):
            for at in itertools.cycle(range(0, len(audio) - 32000, 32000)):
                if over.wait(0.25):  # four times as fast as life
                    return
                os.write(daemon.process.stdin.fileno(), audio[at : at + 32000])

    with Program(command) as daemon:
        speaker = threading.Thread(target=speak)
        speaker.start()
        try:
            daemon.wait_for("mic: ok")
            yield daemon
        finally:
            over.set()
            daemon.signal(signal.SIGKILL)
            speaker.join()
