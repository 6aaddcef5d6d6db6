"""Private, durable writing into a folder that may belong to another user.

All goes through an open descriptor and follows no link, so that a service user cannot redirect what root writes.
"""

import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Folder:
    def __init__(self, descriptor: int) -> None:
        self._fd = descriptor

    @classmethod
    @contextmanager
    def at(cls, path: Path, *, create: bool = False) -> Iterator["Folder"]:
        if create and not path.exists():
            with cls.at(path.parent, create=True) as parent, suppress(FileExistsError):
                parent.make(path.name)
        with _opened(path) as folder:
            yield folder

    @contextmanager
    def child(self, name: str) -> Iterator["Folder"]:
        with _opened(name, os.O_NOFOLLOW, self._fd) as folder:
            yield folder

    def lock(self) -> None:
        """Wait for other writers. Closing the folder unlocks it, and so does dying."""
        fcntl.flock(self._fd, fcntl.LOCK_EX)

    def names(self) -> list[str]:
        return os.listdir(self._fd)  # noqa: PTH208

    def make(self, name: str) -> None:
        os.mkdir(name, 0o700, dir_fd=self._fd)
        with self.child(name) as made:
            self._adopt(made._fd)
        os.fsync(self._fd)

    def make_private(self) -> None:
        os.fchmod(self._fd, 0o700)

    def write(self, name: str, data: bytes, *, durable: bool = True) -> None:
        with os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self._fd), "wb") as file:
            self._adopt(file.fileno())
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())

    def move(self, name: str, new_name: str, into: "Folder | None" = None, *, durable: bool = True) -> None:
        target = (into or self)._fd
        os.replace(name, new_name, src_dir_fd=self._fd, dst_dir_fd=target)
        if durable:
            os.fsync(target)

    def erase(self, name: str) -> None:
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(name, dir_fd=self._fd).st_mode):
                shutil.rmtree(name, dir_fd=self._fd)
            else:
                os.unlink(name, dir_fd=self._fd)

    def touch(self) -> None:
        """The kernel's own timestamps tick too slowly to tell two quick changes apart."""
        now = time.time_ns()
        os.utime(self._fd, ns=(now, now))

    def _adopt(self, descriptor: int) -> None:
        """What root makes here belongs to the folder's owner, who must be able to read it."""
        if os.geteuid() == 0:
            owner = os.fstat(self._fd)
            os.fchown(descriptor, owner.st_uid, owner.st_gid)


@contextmanager
def _opened(path: Path | str, flags: int = 0, parent: int | None = None) -> Iterator[Folder]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | flags, dir_fd=parent)
    try:
        yield Folder(descriptor)
    finally:
        os.close(descriptor)
