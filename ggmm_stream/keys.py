"""CURVE key files."""

import os
import struct
from pathlib import Path

from zmq.auth import create_certificates, load_certificate
from zmq.utils import z85

from ggmm_stream.errors import GgmmError


def create_keys(stem: Path) -> tuple[Path, Path]:
    """Write STEM.key and STEM.key_secret."""
    public, secret = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    for path in (public, secret):
        if os.path.lexists(path):
            raise GgmmError(f"{path} exists; choose another name, or remove it first")
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        secret.touch(0o600, exist_ok=False)
        create_certificates(stem.parent, stem.name)
    except OSError as error:
        raise GgmmError(f"cannot write {secret}: {error.strerror}") from error
    return public, secret


def read_keys(path: Path) -> tuple[bytes, bytes | None]:
    """The public key, and the secret one if the file has it."""
    try:
        public, secret = load_certificate(path)
        if all(len(z85.decode(key)) == 32 for key in (public, secret or public)):
            return public, secret
    except OSError as error:
        raise GgmmError(f"cannot read the key {path}: {error.strerror or 'no such file'}") from error
    except (ValueError, KeyError, struct.error):
        pass
    raise GgmmError(f"{path} is not a key file; make one with `ggmm-stream keygen`")
