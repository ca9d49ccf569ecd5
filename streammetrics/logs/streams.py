"""Files and pipes as UTF-8 bytes."""

import codecs
import io
import queue
import threading
import time
from typing import IO, Any

import pyarrow as pa

from ..errors import DataError

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_PATIENCE = 0.2


class _Borrowed(io.RawIOBase):
    """A file that Arrow may read but, when its stream is collected, not close."""

    def __init__(self, file: Any) -> None:
        self.read = file.read  # type: ignore[method-assign]

    def readable(self) -> bool:
        return True


class Decoded:
    """A file's bytes, decompressed and in UTF-8. Unless it is compressed, it can be read on as it grows."""

    def __init__(self, file: Any, encoding: str | None) -> None:
        self.file = file
        self.magic: bytes = file.peek(4)[:4]
        self.compression = next((name for mark, name in _COMPRESSIONS.items() if self.magic.startswith(mark)), None)
        self._read = file.read if file.seekable() else file.read1  # a pipe gives what it has
        if self.compression:
            self._read = pa.input_stream(_Borrowed(file), compression=self.compression).read
        self._decoder = None
        if encoding and codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            self._decoder = codecs.getincrementaldecoder(encoding)()

    @property
    def is_plain(self) -> bool:
        """Whether positions here are positions in the file."""
        return not (self.compression or self._decoder)

    def read(self, size: int) -> bytes:
        """Up to about `size` bytes, and none only at the end."""
        try:
            while (data := self._read(size)) and self._decoder:
                if text := self._decoder.decode(data):
                    return text.encode()
            return data
        except UnicodeError as error:
            raise DataError(f"the text is not in the encoding= given: {error}") from None

    def skip(self, size: int) -> bytes:
        """Pass `size` bytes, and return those read beyond them."""
        if self.is_plain:
            self.file.seek(size)
            return b""
        while size > 0 and (data := self.read(1 << 20)):
            size -= len(data)
        if size > 0:
            raise DataError("the file is shorter than the part already counted")
        return data[size:] if size else b""


class Pipe:
    """Reads on a thread of its own, so that rows from a slow writer need not wait for a full block."""

    def __init__(self, file: IO[bytes], encoding: str | None) -> None:
        self._chunks: queue.Queue[bytes | Exception] = queue.Queue(64)
        self._ended = False
        threading.Thread(target=self._pump, args=(file, encoding), daemon=True).start()

    def _pump(self, file: Any, encoding: str | None) -> None:
        try:
            with io.BufferedReader(file) as buffered:
                stream = Decoded(buffered, encoding)
                if stream.magic == b"PAR1":
                    raise DataError("Parquet cannot be read from a pipe; give the file's path")
                while data := stream.read(1 << 16):
                    self._chunks.put(data)
            self._chunks.put(b"")
        except Exception as error:
            self._chunks.put(error)

    def read(self, size: int) -> bytes | None:
        """What arrives within a moment: None if nothing does, and no bytes at the end."""
        parts, deadline = [], time.monotonic() + _PATIENCE
        while size > 0 and not self._ended:
            try:
                chunk = self._chunks.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                break
            if isinstance(chunk, Exception):
                raise chunk
            parts.append(chunk)
            size, self._ended = size - len(chunk), not chunk
        return b"".join(parts) if parts or self._ended else None
