"""A data file, pipe or standard input as blocks of whole UTF-8 lines."""

import bz2
import codecs
import gzip
import hashlib
import io
import itertools
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

import numpy as np

from lrexp import limits
from lrexp.errors import InputError

BLOCK_BYTES = 4 * 1024 * 1024
PARQUET_MAGIC = b"PAR1"
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


class Source:
    """Reads its input exactly once, so that a pipe serves as well as a file."""

    def __init__(self, path: str | IO[bytes], encoding: str = "utf-8", copy: IO[bytes] | None = None) -> None:
        """`copy` receives the decompressed content as it is read."""
        self.name = "<stdin>" if path == "-" else str(path)
        self._copy = copy
        self._encoding = encoding
        self._digest = hashlib.sha256()
        chunks = self._read(path)
        first = next(chunks, b"")
        if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{self.name}:1: this is a zip archive or a workbook; unpack it, or save it as CSV")
        self.is_parquet = first.startswith(PARQUET_MAGIC) and b"\0" in first
        self.chunks = itertools.chain([first], chunks)
        if not self.is_parquet:
            blocks = self._whole_lines()
            self.head = next(blocks, (1, b""))[1].removeprefix(codecs.BOM_UTF8)
            if b"\0" in self.head[:100]:
                raise self.not_utf8(1)
            self.blocks = itertools.chain([(1, self.head)], blocks)

    @property
    def checksum(self) -> str:
        """SHA-256 of the decompressed content read so far."""
        return self._digest.hexdigest()

    def not_utf8(self, line: int) -> InputError:
        return InputError(
            f"{self.name}:{line}: this is not {self._encoding} text; "
            "set data.encoding to the file's encoding, such as cp1252, gbk or utf-16"
        )

    def _read(self, path: str | IO[bytes]) -> Iterator[bytes]:
        try:
            with ExitStack() as files:
                stream: Any = sys.stdin.buffer if path == "-" else path
                stream = files.enter_context(open(stream, "rb")) if isinstance(stream, str) else stream
                stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
                start = stream.peek(8)
                for magic, decompress in _DECOMPRESSORS.items():
                    if start.startswith(magic):
                        stream = files.enter_context(decompress(stream))
                while chunk := stream.read(BLOCK_BYTES):
                    self._digest.update(chunk)
                    if self._copy:
                        self._copy.write(chunk)
                    yield chunk
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or f"the file is damaged or cut short ({error})"
            raise InputError(f"{self.name}: cannot be read: {reason}") from None

    def _whole_lines(self) -> Iterator[tuple[int, bytes]]:
        """Blocks that end in a newline, the only line end left, each with the number of its first line."""
        rest, line = b"", 1
        for chunk in self._as_utf8():
            if b"\r" in chunk or rest.endswith(b"\r"):
                chunk, rest = rest + chunk, b""
                held = chunk[-1:] == b"\r"  # its newline may open the next chunk
                chunk = chunk[: len(chunk) - held].replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\r" * held
            end = chunk.rfind(b"\n") + 1
            if end:
                block, rest = rest + memoryview(chunk)[:end], chunk[end:]
                yield line, block
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))  # faster than bytes.count
            else:
                rest += chunk
            if len(rest) > limits.LINE_BYTES:
                raise InputError(
                    f"{self.name}:{line}: the line is longer than the limit of "
                    f"{limits.LINE_BYTES >> 20} MB; check that this is a data file with one row a line"
                )
        if rest:
            yield line, rest.removesuffix(b"\r") + b"\n"

    def _as_utf8(self) -> Iterator[bytes]:
        if codecs.lookup(self._encoding).name == "utf-8":
            yield from self.chunks
            return
        lines = 1
        try:
            for text in codecs.iterdecode(self.chunks, self._encoding):
                lines += text.count("\n")
                yield text.encode()
        except UnicodeError as error:
            good = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            raise self.not_utf8(lines + good.count(b"\n")) from None

    def decode(self, block: bytes, first_line: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self.not_utf8(first_line + block.count(b"\n", 0, error.start)) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that hold something, stripped, with their numbers."""
        for first, block in self.blocks:
            for number, line in enumerate(self.decode(block, first).split("\n"), first):
                if line.strip():
                    yield number, line.strip()
