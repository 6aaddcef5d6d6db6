"""Door stations on loopback: real HTTP and RTSP servers that ask for a password and send audio in real time."""

import base64
import socketserver
import struct
import threading
import time
from contextlib import suppress
from itertools import count

import av
import numpy as np
from support.daemon import pcm

PASSWORD = "s3cret-word"
TOKEN = "t0ken-in-query"


def mulaw(samples):
    """16 kHz samples as 8 kHz G.711."""
    codec = av.CodecContext.create("pcm_mulaw", "w")
    codec.sample_rate, codec.layout, codec.format = 8000, "mono", "s16"
    frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm(samples), "<i2")[None], "s16", "mono")
    frame.sample_rate = 16000
    return b"".join(bytes(packet) for packet in codec.encode(frame))


class Station(socketserver.ThreadingTCPServer):
    """Plays `samples` in a loop. `mode` may change at any time: "play", "stall", "hang up" or "flood".

    `kind` is "rtsp" (G.711 in RTP), "wav" (over HTTP) or "mulaw" (over HTTP, with no header).
    """

    daemon_threads = True

    def __init__(self, kind, samples, tls=None):
        super().__init__(("127.0.0.1", 0), _Rtsp if kind == "rtsp" else _Http)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.kind, self.mode, self.connections = kind, "play", 0
        self.audio = pcm(samples) if kind == "wav" else mulaw(samples)
        scheme = ("rtsp" if kind == "rtsp" else "http") + "s" * bool(tls)
        self.url = f"{scheme}://ann:{PASSWORD}@127.0.0.1:{self.server_address[1]}/audio?key={TOKEN}"
        self.url += "#mulaw" * (kind == "mulaw")
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def __exit__(self, *_):
        self.mode = "hang up"
        self.shutdown()
        self.server_close()

    def packets(self):
        size = 3200 if self.kind == "wav" else 800  # 0.1 s
        due = time.monotonic()
        for number in count():
            due = time.monotonic() if self.mode == "flood" else due + 0.1
            time.sleep(max(0, due - time.monotonic()))
            if self.mode == "hang up":
                return
            if self.mode != "stall":
                at = number % (len(self.audio) // size) * size
                yield self.audio[at : at + size]


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            while lines := [line.decode().strip() for line in iter(lambda: self.rfile.readline().strip(), b"")]:
                headers = dict(line.split(": ", 1) for line in lines[1:])
                allowed = (
                    headers.get("Authorization") == "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
                )
                if not self.answer(lines[0].split()[0], headers, allowed):
                    return

    def reply(self, *lines, body=""):
        self.wfile.write("\r\n".join([*lines, "", body]).encode())


class _Http(_Handler):
    def answer(self, method, headers, allowed):
        if not allowed:
            return self.reply("HTTP/1.0 401 Unauthorized", 'WWW-Authenticate: Basic realm="door"', "Content-Length: 0")
        self.reply("HTTP/1.0 200 OK")
        if self.server.kind == "wav":
            fields = (b"RIFF", 2**32 - 1, b"WAVEfmt ", 16, 1, 1, 16000, 32000, 2, 16, b"data", 2**32 - 1)
            self.wfile.write(struct.pack("<4sI8sIHHIIHH4sI", *fields))
        for packet in self.server.packets():
            self.wfile.write(packet)


class _Rtsp(_Handler):
    SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=door\r\nt=0 0\r\nm=audio 0 RTP/AVP 0\r\na=control:audio\r\n"

    def answer(self, method, headers, allowed):
        sequence = f"CSeq: {headers['CSeq']}"
        ok = ("RTSP/1.0 200 OK", sequence, "Session: 1")
        if not allowed:
            self.reply("RTSP/1.0 401 Unauthorized", sequence, 'WWW-Authenticate: Basic realm="door"')
        elif method == "DESCRIBE":
            self.reply(*ok, "Content-Type: application/sdp", f"Content-Length: {len(self.SDP)}", body=self.SDP)
        else:
            self.reply(*ok, "Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
        if not (allowed and method == "PLAY"):
            return True
        for number, packet in enumerate(self.server.packets()):
            rtp = struct.pack(">BBHII", 0x80, 0, number % 2**16, number * len(packet) % 2**32, 1) + packet
            self.wfile.write(b"$\0" + struct.pack(">H", len(rtp)) + rtp)
