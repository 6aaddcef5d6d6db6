"""Both ends of a Wyoming speech-to-text exchange, on the protocol's own library."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

from support.daemon import PATIENCE_S, pcm
from wyoming.event import Event, read_event, write_event

INFO = {"asr": [{"name": "words", "installed": True, "novelty": 1}], "tts": [{"name": "voice"}]}
FORM = {"rate": 16000, "width": 2, "channels": 1}


class SpeechToText(socketserver.ThreadingTCPServer):
    """Its transcript is the number of bytes that it heard, after `delay_s`."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.port, self.delay_s, self.events = self.server_address[1], 0, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        heard = 0
        with suppress(ConnectionError):
            while event := read_event(self.rfile):
                self.server.events.append(event)
                heard += len(event.payload or b"")
                if event.type == "describe":
                    write_event(Event("info", INFO), self.wfile)
                if event.type == "audio-stop":
                    time.sleep(self.server.delay_s)
                    write_event(Event("transcript-chunk", {"text": "so far"}), self.wfile)
                    write_event(Event("transcript", {"text": str(heard), "context": {"a": 1}}), self.wfile)


class Client:
    """It speaks as Home Assistant does."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self.file = self.socket.makefile("rwb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self.file.close()
        self.socket.close()

    def send(self, kind, data=None, payload=None):
        write_event(Event(kind, data or {}, payload), self.file)

    def receive(self):
        return read_event(self.file)

    def speak(self, samples, form=FORM):
        audio = pcm(samples)
        self.send("transcribe", {"language": "en"})
        self.send("audio-start", form)
        for at in range(0, len(audio), 2048):
            self.send("audio-chunk", form, audio[at : at + 2048])

    def finish(self):
        """Return the events up to the transcript or an error."""
        self.send("audio-stop")
        events = [self.receive()]
        while events[-1].type not in ("transcript", "error"):
            events.append(self.receive())
        return events


def command(port, samples, form=FORM):
    with Client(port) as client:
        client.speak(samples, form)
        return client.finish()[-1].data
