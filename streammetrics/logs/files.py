"""Which files there are to read, as they appear, grow and are rotated."""

import contextlib
import os
import re
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote

from ..errors import DataError
from ..storage import MAGIC
from .cursor import Cursor

Listing = dict[str, os.stat_result]
_ADDED = r"[-._]\d[-\d._T]*"


def is_pipe(path: str) -> bool:
    return path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))


def listed(inputs: Sequence[str], ignored: Sequence[str] = ()) -> Listing:
    """The files that the inputs name, in order. Markers such as `_SUCCESS` and hidden files are left out."""
    paths = []
    for given in inputs:
        if not os.path.isdir(given):
            paths.append(given)
        for folder, folders, names in os.walk(given, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith(("_", ".")))
            paths += [os.path.join(folder, name) for name in sorted(names) if not name.startswith(("_", "."))]
    own = {os.path.abspath(path) for path in ignored}
    return _regular([path for path in map(os.path.abspath, paths) if path not in own])


def _regular(paths: Sequence[str]) -> Listing:
    found = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            if stat.S_ISREG((status := os.stat(path)).st_mode):
                found[path] = status
    return found


def _is_outdated(listing: Listing) -> bool:
    """Whether any of the files has since left its name."""
    return [*map(identity, _regular(list(listing)).values())] != [*map(identity, listing.values())]


def identity(status: os.stat_result) -> int:
    return status.st_dev << 64 | status.st_ino


def partition(path: str) -> dict[str, str | None]:
    """The Hive columns in a path: `country=de/day=1/part.csv`."""
    pairs = (part.split("=", 1) for part in Path(path).parent.parts if "=" in part)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


class Files:
    """Keeps each cursor on its own file, wherever rotation has moved it, and adds one for each new file."""

    def __init__(
        self,
        inputs: Sequence[str],
        ignored: Sequence[str],
        encoding: str | None,
        watching: bool,
        notify: Callable[[str], None],
    ) -> None:
        self.inputs = dict.fromkeys(map(os.path.abspath, inputs))
        self.ignored, self.encoding, self.watching, self.notify = ignored, encoding, watching, notify
        self._latest: dict[str, Cursor] = {}
        self._looked = False
        self.cursors: list[Cursor] = []
        self.gone: list[Cursor] = []
        self._folders: dict[str, Listing] = {}

    def refresh(self, forgiving: bool, is_open: Callable[[Cursor], bool]) -> None:
        """Look at the disk again. A file that cannot be found is an error, unless `forgiving`."""
        listing, self._folders = listed(list(self.inputs), self.ignored), {}
        self._latest |= {cursor.origin: cursor for cursor in self.cursors if cursor.dialect.header or cursor.rows}
        moved = [cursor for cursor in self.cursors if not self._in_place(cursor, listing)]
        away = set(map(id, moved))
        claimed = {cursor.inode for cursor in self.cursors if id(cursor) not in away}
        lost = [cursor for cursor in moved if not self._relocate(cursor, listing, claimed, by_inode=True)]
        for cursor in lost:
            if self._relocate(cursor, listing, claimed, by_inode=False):
                continue
            if any(map(_is_outdated, (listing, *self._folders.values()))):  # rotated again while we looked
                return self.refresh(forgiving, is_open)
            if is_open(cursor):  # deleted or moved far away, but still ours to drain
                claimed.add(cursor.inode)
            else:
                self._give_up(cursor, listing, forgiving)
        fresh = [path for path, status in listing.items() if identity(status) not in claimed]
        missed = self._missed(bool(moved or fresh or not self._looked))
        origins = missed | {path: path for path in fresh if path not in missed or path in self.inputs}
        for path, origin in origins.items():
            status = listing.get(path) or self._beside(path)[path]
            if identity(status) not in claimed and (path in self.inputs or self._is_a_log(path)):
                claimed.add(identity(status))
                cursor = Cursor(path, origin, identity(status), partition(path), modified=status.st_mtime_ns)
                if before := self._latest.get(origin):
                    cursor.dialect = before.dialect.handed_on()
                self.cursors.append(cursor)
        self._looked = True

    def _in_place(self, cursor: Cursor, listing: Listing) -> bool:
        status = listing.get(cursor.path) or _regular([cursor.path]).get(cursor.path)
        if status is None or identity(status) != cursor.inode:
            return False
        if (status.st_size, status.st_mtime_ns) == (cursor.size, cursor.modified):
            return True
        return status.st_size >= cursor.size and self._holds(cursor.path, cursor)

    def _holds(self, path: str, cursor: Cursor) -> bool:
        with contextlib.suppress(FileNotFoundError, PermissionError), open(path, "rb") as file:
            return cursor.is_start_of(file, self.encoding)
        return False

    def _beside(self, path: str) -> Listing:
        """The files in a path's folder, oldest first, as they stood at one moment."""
        folder = os.path.dirname(path)
        while folder not in self._folders:
            names = os.listdir(folder) if os.path.isdir(folder) else []
            paths = [os.path.join(folder, name) for name in names]
            first, second = _regular(paths), _regular(paths)
            steady = [(p, s.st_ino) for p, s in first.items()] == [(p, s.st_ino) for p, s in second.items()]
            if steady and (not names or sorted(names) == sorted(os.listdir(folder))):
                self._folders[folder] = dict(sorted(second.items(), key=lambda item: item[1].st_mtime_ns))
        return self._folders[folder]

    def _relocate(self, cursor: Cursor, listing: Listing, claimed: set[int], by_inode: bool) -> bool:
        """Find the cursor's file under a new name; or, failing that, a copy of it, perhaps compressed."""
        nearby = self._beside(cursor.path) | listing
        if by_inode:
            paths = [
                path for path, status in nearby.items() if identity(status) == cursor.inode and path != cursor.path
            ]
            if not cursor.offset:  # inodes are reused, and nothing has been read by which to know the file
                stem = os.path.splitext(cursor.origin)[0]
                paths = [path for path in paths if (path in listing or path.startswith(stem)) and self._is_a_log(path)]
        else:
            newer = [path for path, status in nearby.items() if status.st_mtime_ns >= cursor.modified]
            replaced = cursor.path in nearby and identity(nearby[cursor.path]) != cursor.inode
            copies = [
                path for path in newer if path != cursor.path and (cursor.rows or _rotation_of(cursor.origin, path))
            ]
            paths = [cursor.path, *copies] if replaced and cursor.rows else copies
        for path in paths:
            if identity(nearby[path]) not in claimed and self._holds(path, cursor):
                cursor.drained &= by_inode and nearby[path].st_size == cursor.size
                cursor.size = cursor.size if by_inode else -1
                cursor.path, cursor.inode = path, identity(nearby[path])
                claimed.add(cursor.inode)
                return True
        return False

    def _give_up(self, cursor: Cursor, listing: Listing, forgiving: bool) -> None:
        retired = cursor.rotated or (cursor.path not in listing and cursor.path not in self.inputs)
        if not (retired and cursor.drained):
            gap = (
                f"{cursor.path} was truncated, replaced or removed after line {cursor.lines:,}, and no copy of it is "
                "nearby, so any rows written after that line are lost"
            )
            if not forgiving:
                raise DataError(f"{gap}; restore the file, or go on without them with accept_gap=True")
            self.notify(gap)
        self.cursors = [other for other in self.cursors if other is not cursor]
        self.gone.append(cursor)

    def _missed(self, changed: bool) -> dict[str, str]:
        """Generations of a rotated log that came and went between two looks, each with the log's name."""
        missed: dict[str, str] = {}
        for cursor in self.cursors:
            if cursor.rotated and changed:
                # Those named like this one but for the numbers that rotation added: log.1 and log.2.gz.
                stem = os.path.commonprefix([cursor.origin, cursor.path])  # noqa: RUF071
                added = re.sub(r"\d+", r"\\d+", re.escape(_unpacked(cursor.path)[len(stem) :]))
                paths = [p for p in self._newer(cursor) if re.fullmatch(re.escape(stem) + added, _unpacked(p))]
            elif not cursor.rows and cursor.size >= 0 and cursor.path in self.inputs:
                # With no row to know it by, a file that was copied and truncated looks untouched.
                paths = [
                    path
                    for path in self._newer(cursor)
                    if re.fullmatch(re.escape(cursor.path) + _ADDED, _unpacked(path))
                ]
            else:
                continue
            missed |= dict.fromkeys(paths, cursor.origin)
        return missed

    def _newer(self, cursor: Cursor) -> list[str]:
        return [path for path, status in self._beside(cursor.path).items() if status.st_mtime_ns >= cursor.modified]

    def _is_a_log(self, path: str) -> bool:
        """False for a saved state, and for the copy that a rotation still under way is making."""
        if self.watching:
            original = re.sub(f"{_ADDED}$", "", _unpacked(path))
            if _unpacked(path) != path and os.path.exists(_unpacked(path)):
                return False
            if original != path and os.path.exists(original) and _begins(original, path):
                return False
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            return file.read(len(MAGIC)) != MAGIC
        return False


def _unpacked(path: str) -> str:
    return re.sub(r"\.(gz|zst)$", "", path)


def _rotation_of(origin: str, path: str) -> bool:
    """Whether a name is a log's with a number or date added, after its extension or before it."""
    stem, extension = map(re.escape, os.path.splitext(origin))
    return re.fullmatch(f"{stem}({extension}{_ADDED}|{_ADDED}{extension})", _unpacked(path)) is not None


def _begins(path: str, other: str) -> bool:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file, open(other, "rb") as copy:
        head = copy.read(1 << 16)
        return file.read(len(head)) == head
    return True
