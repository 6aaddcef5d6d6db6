"""Where an MQTT broker is, and how to log in to it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.spec import is_loopback

PORTS = {"mqtt": 1883, "mqtts": 8883}
MAX_PASSWORD_LENGTH = 8192  # some brokers take a signed token


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    tls: ssl.SSLContext | None
    username: str | None
    password: str | None = field(repr=False)


def parse_login(
    url: str, password_file: Path | None, ca_file: Path | None, certificate: Path | None, allow_plaintext: bool
) -> Login:
    """No error quotes the URL, since someone may have put a password in it."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or PORTS[parts.scheme]
        if parts.scheme not in PORTS or not parts.hostname or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError
        parts.hostname.encode("idna")  # as the resolver will, where the error would end a thread unseen
    except (ValueError, KeyError):
        raise GgmmError("write the broker as mqtts://[USER@]HOST[:PORT], or mqtt://... for no TLS") from None
    if parts.password is not None:
        raise GgmmError("every user can read a password on the command line; use --password-file")
    if password_file and not parts.username:
        raise GgmmError("a password needs a user; write the broker as mqtts://USER@HOST")
    if parts.scheme == "mqtt" and (ca_file or certificate):
        raise GgmmError("certificates need TLS; write the broker as mqtts://HOST")
    if parts.scheme == "mqtt" and not (allow_plaintext or is_loopback(f"{parts.hostname}:{port}")):
        raise GgmmError("without TLS the network can read and forge decisions; use mqtts://, or --allow-plaintext")
    tls = _tls(ca_file, certificate) if parts.scheme == "mqtts" else None
    password = _read_password(password_file) if password_file else None
    return Login(parts.hostname, port, tls, parts.username and unquote(parts.username), password)


def _read_password(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            password = file.readline(MAX_PASSWORD_LENGTH + 1).removesuffix("\n")
    except (OSError, UnicodeError) as error:
        raise GgmmError(f"cannot read {path}; save the password in it as UTF-8 text") from error
    if not 0 < len(password) <= MAX_PASSWORD_LENGTH:
        raise GgmmError(f"the first line of {path} must be the password, of 1 to {MAX_PASSWORD_LENGTH} characters")
    return password


def _tls(ca_file: Path | None, certificate: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise GgmmError(f"{ca_file} holds no readable certificate; give the authority's, in PEM form") from error
    if ca_file:  # from Python 3.13 the check is strict, and refuses an authority made as Mosquitto's manual says
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        if certificate:
            context.load_cert_chain(certificate, password="")  # never a prompt: this runs unattended
    except OSError as error:
        raise GgmmError(f"{certificate} must hold a certificate and its unencrypted key, in PEM form") from error
    return context
