"""A data file, pipe or standard input as blocks of whole UTF-8 lines."""

import codecs
import hashlib
import io
import itertools
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from lrexp import limits
from lrexp.data import compression
from lrexp.data.spec import InMemory
from lrexp.errors import InputError, printable

BLOCK_BYTES = 4 * 1024 * 1024
_SUFFIXES = r"(\.(csv|tsv|txt|parquet|pq|svm|libsvm|dat|arff|xls[xmb]?|ods))?(\.(gz|bz2|xz|zstd?))?$"
_WORKBOOK = rb"(?s)PK\x03\x04.*?(xl/(workbook|worksheets)|opendocument\.spreadsheet)|\xd0\xcf\x11\xe0"
_UNREAD_FORMATS = {
    rb"PK\x03\x04.{26}[^\0]*?\.npy": "a NumPy .npz file",
    rb"PK\x03\x04": "a zip archive",
    rb".{257}ustar[\0 ]": "a tar archive",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB .mat file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy .npy file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"ARROW1\0|FEA1": "an Arrow or Feather file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"Obj\x01": "an Avro file",
    rb"%PDF-": "a PDF document",
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': "JSON",
    rb"\s*<(\?xml|(?i:!doctype html|html))": "XML or a web page",
}


def file_stem(path: str | InMemory) -> str:
    """A short name for a data set, fit to name a folder."""
    if isinstance(path, InMemory):
        return "data"
    name = "stdin" if path == "-" else re.sub(_SUFFIXES, "", Path(path).name, count=1, flags=re.I)
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "_", name).lstrip(".") or "data"


class Source:
    """Reads its input exactly once, so that a pipe serves as well as a file."""

    def __init__(self, path: str | IO[bytes], encoding: str = "utf-8", copy: IO[bytes] | None = None) -> None:
        """`copy` receives the decompressed content as it is read."""
        self.name = "<stdin>" if path == "-" else printable(str(path))
        self.path = path if isinstance(path, str) and path != "-" else None
        self._copy = copy
        self._encoding = encoding
        self._digest = hashlib.sha256()
        chunks = self._read(path)
        first = next(chunks, b"")
        self.kind = self._kind(first)
        self.chunks = itertools.chain([first], chunks)
        self.head = b""
        if self.kind == "text":
            blocks = self._whole_lines()
            self.head = next(blocks, (1, b""))[1].removeprefix(codecs.BOM_UTF8)
            if self.head.count(b"\0", 0, 100) > 1:  # as in UTF-16
                raise self.not_utf8(1)
            self.blocks = itertools.chain([(1, self.head)], blocks)

    def _kind(self, start: bytes) -> str:
        if start.startswith(b"PAR1") and b"\0" in start:
            return "parquet"
        if re.match(_WORKBOOK, start):
            return "workbook"
        for magic, format in _UNREAD_FORMATS.items():
            if re.match(magic, start[:1000], re.S):
                advice = "unpack it" if format.endswith("archive") else "save it as CSV"
                raise InputError(f"{self.name}:1: this is {format}, which lrexp does not read; {advice}")
        return "text"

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
                for chunk in compression.chunks(stream, BLOCK_BYTES):
                    self._digest.update(chunk)
                    if self._copy:
                        self._copy.write(chunk)
                    yield chunk
        except compression.DAMAGE as error:
            reason = getattr(error, "strerror", None) or f"the file is damaged or cut short ({error})"
            raise InputError(f"{self.name}: cannot be read: {reason}") from None

    def _whole_lines(self) -> Iterator[tuple[int, bytes]]:
        """Blocks that end in a newline, the only line end left, each with the number of its first line."""
        rest, line = b"", 1
        for chunk in self._as_utf8():
            if b"\r" in chunk or rest.endswith(b"\r"):
                chunk, rest = rest + chunk, b""
                held = b"\r" if chunk.endswith(b"\r") else b""  # its newline may open the next chunk
                chunk = chunk.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n") + held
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
