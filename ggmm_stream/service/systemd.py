"""Notifications to systemd. Without it they go nowhere."""

import os
import socket
from contextlib import suppress


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            abstract = "\0" + address[1:] if address.startswith("@") else address
            channel.sendto("\n".join(assignments).encode(errors="replace"), socket.MSG_DONTWAIT, abstract)
