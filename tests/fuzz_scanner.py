"""Fuzz the libsvm and 0-1 scanner against a plain Python reading, with bounds checks on.

python -m tests.fuzz_scanner SECONDS [SEED]
"""

import math
import random
import re
import struct
import sys
import time
from decimal import Decimal
from unittest import mock

import numba
import numpy as np

from lrexp.data.libsvm import reader as libsvm
from lrexp.data.libsvm import scanner
from lrexp.errors import InputError

ODD_NUMBERS = """nan inf -inf 1e999 1e-999 4.9e-324 1.7976931348623157e308 -0 . - + e5 1e 1e+ 1_0 0x10 1.2.3 1,0 .5 5.
1e00000000001"""


def plain_reading(text, format, has_labels):
    """The rows as (label, [(id, value), ...]), or None if the text is to be refused."""
    rows = []
    for line in text.split(b"\n"):
        tokens = [token for token in re.split(rb"[ \t]", line.partition(b"#")[0]) if token]
        if not tokens:
            continue
        try:
            label, entries = float(tokens.pop(0)) if has_labels else 0.0, []
            for token in tokens:
                if format == "0-1" or not token.lower().startswith(b"qid:"):
                    id, value = token.split(b":") if format == "libsvm" else (token, 1)
                    if not id.isdigit() or int(id) >= 2**63:
                        return None
                    entries.append((int(id), float(value)))
        except ValueError:
            return None
        repeats = format == "libsvm" and len(dict(entries)) < len(entries)
        if repeats or not all(map(math.isfinite, [label, *(value for _, value in entries)])):
            return None
        rows.append((label, entries))
    return rows


def number(rng):
    kind = rng.randrange(40)
    value = struct.unpack("d", rng.randbytes(8))[0] if kind < 4 else rng.gauss(0, 1) * 10 ** rng.randint(-25, 25)
    if kind == 4:
        return rng.choice(ODD_NUMBERS.split())
    if kind < 12 and math.isfinite(value):  # near the middle between two floats, where rounding is hardest
        middle = (Decimal(value) + Decimal(math.nextafter(value, 0))) / 2
        return f"{middle:.{rng.randint(15, 26)}e}"
    if kind < 15:
        return str(rng.choice([0, 1, 2**53, 10**18, 2**63]) + rng.randint(-3, 3))
    return rng.choice(["%r", "%.16g", "%.6f", "%.18e", "%+.3E", "%.30f", "%g"]) % value


def random_text(rng, format):
    lines = []
    for _ in range(rng.randrange(5)):
        ids = rng.sample(range(rng.choice([10, 10**6, 2**62])), rng.randrange(6))
        ids += [2**63 + rng.randint(-2, 1)] * (rng.random() < 0.03)
        tokens = [
            f"{id}:{number(rng)}" if format == "libsvm" else str(id)
            for id in (sorted(ids) if rng.random() < 0.7 else ids)
        ]
        tokens = [number(rng), *[f"qid:{rng.getrandbits(80)}"] * (rng.random() < 0.1), *tokens]
        lines.append(rng.choice([" ", "\t", "  "]).join(tokens) + rng.choice(["", "", " ", " # 1:2", "#", "\n"]))
    text = bytearray("\n".join(lines).encode())
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randint(0, len(text))
        text[at : at + rng.randrange(3)] = rng.choice([b"", rng.randbytes(1), bytes([rng.choice(b" \n:#.-+eqid09")])])
    return bytes(text) + b"\n"


def scanned(text, format, has_labels):
    try:
        block = libsvm.scan("file", 1, text, format, has_labels)
    except InputError:
        return None
    entries = list(zip(block.ids.tolist(), block.values.tolist()))
    return [(label, entries[a:b]) for label, a, b in zip(block.labels.tolist(), block.starts, block.starts[1:])]


def fuzz(seed, more):
    """Try texts while more(count so far) holds. Returns how many were tried, and how many were valid."""
    rng, tried, valid = random.Random(seed), 0, 0
    assert scanner.SCAN.compiled and scanner.DROP_ENTRIES.compiled  # tells numba of their helpers
    scan, drop = (numba.njit(boundscheck=True)(kernel.plain) for kernel in (scanner.SCAN, scanner.DROP_ENTRIES))
    with mock.patch.object(scanner.SCAN, "for_work", lambda _: scan if tried % 10 else scanner.SCAN.plain):
        while more(tried):
            format, has_labels = rng.choice(["libsvm", "libsvm", "0-1"]), rng.random() < 0.9
            text = random_text(rng, format)
            expected = plain_reading(text, format, has_labels)
            assert repr(scanned(text, format, has_labels)) == repr(expected), text  # repr tells -0.0 from 0.0
            if expected and has_labels:
                kept = np.array([id % 2 == 0 for _, entries in expected for id, _ in entries], bool)
                out = np.empty(len(text), np.uint8)
                even = [(label, [entry for entry in entries if entry[0] % 2 == 0]) for label, entries in expected]
                assert plain_reading(out[: drop(text, kept, out)].tobytes(), format, True) == even, text
            tried, valid = tried + 1, valid + bool(expected)
    return tried, valid


if __name__ == "__main__":
    deadline = time.monotonic() + float(sys.argv[1])
    counts = fuzz(int(sys.argv[2]) if sys.argv[2:] else 1, lambda _: time.monotonic() < deadline)
    print("{:,} texts, {:,} of them valid: no difference".format(*counts))
