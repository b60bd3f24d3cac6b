"""A stream's content, decompressed whole or not at all."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError)
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"BZh[1-9]": bz2.BZ2Decompressor,
    rb"\xfd7zXZ": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.ZstdDecompressor,
}


def chunks(stream: Any, size: int) -> Iterator[bytes]:
    """Pieces of `size` bytes, but for the last."""
    start = stream.peek(8)
    for magic, decompressor in _DECOMPRESSORS.items():
        if re.match(magic, start):
            return _joined_streams(stream, decompressor, size)
    content = gzip.GzipFile(fileobj=stream) if start.startswith(b"\x1f\x8b") else stream
    return iter(partial(content.read, size), b"")


def _joined_streams(stream: Any, new_decompressor: Callable[[], Any], size: int) -> Iterator[bytes]:
    """Not bz2.open or lzma.open: they end in silence at padding, or at a later stream that is damaged."""
    decompressor, content = new_decompressor(), bytearray()
    while True:
        if decompressor.eof:
            packed = decompressor.unused_data.lstrip(b"\0")
            while not packed and (more := stream.read(size)):
                packed = more.lstrip(b"\0")
            if not packed:
                break
            decompressor = new_decompressor()
        elif not decompressor.needs_input:
            packed = b""
        elif not (packed := stream.read(size)):
            raise EOFError("it ends within a compressed stream")
        content += decompressor.decompress(packed, size - len(content))
        if len(content) == size:
            yield bytes(content)
            content.clear()
    yield bytes(content)
