"""Where logs are kept. A source lists and opens files, and leaves it to others to say which rows they hold."""

import contextlib
import os
import stat
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple, Protocol

from .layout import is_hidden, refuse_managed_table

_SETTLED_NANOSECONDS = 5 * 10**9


class Entry(NamedTuple):
    """A file as it stood at one moment. `modified` is in nanoseconds."""

    path: str
    size: int
    modified: int
    inode: int
    """A hint of where a renamed file went, and never proof: it may be reused, and is 0 where there is none."""
    target: str
    """The same for all the names, such as links, that lead to one file."""

    @property
    def stamp(self) -> tuple[int, int]:
        return self.size, self.modified

    @property
    def is_settled(self) -> bool:
        """Whether it has been left alone for so long that its writer has probably finished."""
        return time.time_ns() - self.modified > _SETTLED_NANOSECONDS


Listing = dict[str, Entry]


class Source(Protocol):
    """What a run needs of a file system or an object store."""

    may_stay_open: bool
    """Whether a file can be renamed or removed while it is open here, and still be read."""

    def listed(self, inputs: Iterable[str]) -> Listing:
        """The files that the inputs name or hold, in order."""

    def entry(self, path: str) -> Entry | None:
        """A file as it is now, if there is one."""

    def beside(self, path: str, wanted: Callable[[str], bool]) -> Listing:
        """The wanted files in the folder of `path`, as they stood at one moment."""

    def open(self, path: str) -> IO[bytes]:
        """A buffered file that can seek."""

    def status(self, file: IO[bytes], path: str) -> Entry:
        """An open file as it is now, whatever has since become of its name."""


class FileSource:
    """The machine's own file system."""

    may_stay_open = os.name != "nt"  # on Windows, a file that we hold open cannot be rotated

    def listed(self, inputs: Iterable[str]) -> Listing:
        visited: set[str] = set()
        entries: list[Entry | None] = []
        for path in inputs:
            entries += _walk(path, visited) if os.path.isdir(path) else [self.entry(path)]
        return {entry.path: entry for entry in entries if entry}

    def entry(self, path: str) -> Entry | None:
        return _entry(path, os.path.realpath(path))

    def beside(self, path: str, wanted: Callable[[str], bool]) -> Listing:
        folder = os.path.dirname(path)

        def paths() -> list[str]:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                return sorted(filter(wanted, (os.path.join(folder, name) for name in os.listdir(folder))))
            return []

        while True:  # a rotation may rename a file after it is listed, and before it is looked at
            entries = [*map(self.entry, names := paths())]
            if names == paths():
                return {entry.path: entry for entry in entries if entry}

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def status(self, file: IO[bytes], path: str) -> Entry:
        return _described(path, path, os.fstat(file.fileno()))


def is_pipe(path: str) -> bool:
    return path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))


def _entry(path: str, real_path: str) -> Entry | None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return _described(path, real_path, status)
    return None


def _described(path: str, real_path: str, status: os.stat_result) -> Entry:
    inode = status.st_ino and status.st_dev << 64 | status.st_ino
    is_hard_link = inode and status.st_nlink > 1
    return Entry(path, status.st_size, status.st_mtime_ns, inode, f"inode {inode}" if is_hard_link else real_path)


def _walk(top: str, visited: set[str]) -> Iterator[Entry | None]:
    """Each folder once. Links come last, so that a file is known by its own name, and in its own partition."""
    refuse_managed_table(top, ancestors=True)
    folders, links = [top], deque[str]()
    while folders or links:
        path = folders.pop() if folders else links.popleft()
        real_path = os.path.realpath(path)
        if not os.path.isdir(path):
            yield _entry(path, real_path)
        elif real_path not in visited:
            visited.add(real_path)
            refuse_managed_table(path)
            inner = []
            for child in _children(path):
                if child.is_symlink():
                    links.append(child.path)
                elif child.is_dir():
                    inner.append(child.path)
                else:
                    yield _entry(child.path, os.path.join(real_path, child.name))
            folders += reversed(inner)


def _children(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as children:
        return sorted((child for child in children if not is_hidden(child.name)), key=lambda child: child.name)
    return []
