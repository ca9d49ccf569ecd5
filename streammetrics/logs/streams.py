"""Files and pipes as UTF-8 bytes."""

import codecs
import io
import lzma
import queue
import threading
import time
from typing import IO, Any

import pyarrow as pa

from ..errors import DataError
from ..messages import Message, Setting
from . import signatures

_PATIENCE = 0.2
_CHUNK = 1 << 16


class _Borrowed(io.RawIOBase):
    """A file that Arrow may read but, when its stream is collected, not close."""

    def __init__(self, file: Any) -> None:
        self.read = file.read  # type: ignore[method-assign]

    def readable(self) -> bool:
        return True


class _Xz:
    """Python's `lzma.open` stops without a word at the padding that may lie between two streams."""

    def __init__(self, file: Any) -> None:
        self._file, self._stream = file, lzma.LZMADecompressor()

    def read(self, size: int) -> bytes:
        while True:
            packed = b""
            if self._stream.eof:
                packed = self._stream.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._file.read(_CHUNK)):
                        return b""
                self._stream = lzma.LZMADecompressor()
            elif self._stream.needs_input and not (packed := self._file.read(max(_CHUNK, size // 4))):
                raise OSError("the xz stream is cut short")
            try:
                if data := self._stream.decompress(packed, size):
                    return data
            except lzma.LZMAError as error:
                raise OSError(f"the xz stream is damaged: {error}") from None


class Decoded:
    """A file's bytes, decompressed and in UTF-8. Unless it is compressed, it can be read on as it grows."""

    def __init__(self, file: Any, encoding: str | None) -> None:
        self.file = file
        self.magic: bytes = file.peek(signatures.SIGNATURE_BYTES)[: signatures.SIGNATURE_BYTES]
        is_brotli = str(getattr(file, "name", "")).endswith(".br")  # which has no signature
        self.compression = "brotli" if is_brotli else signatures.compression(self.magic)
        self._read = file.read if file.seekable() else file.read1  # a pipe gives what it has
        if self.compression == "xz":
            self._read = _Xz(file).read
        elif self.compression:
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
            raise DataError(Message("the text is not in the ", Setting("encoding"), f" given: {error}")) from None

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
                while data := stream.read(_CHUNK):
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
