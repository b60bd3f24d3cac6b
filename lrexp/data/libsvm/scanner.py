"""The byte loops behind the libsvm and 0-1 formats.

They take only the plain forms. Any other number is left to Python's float(), so that every
value equals float()'s and all messages are written outside compiled code.
"""

import functools
import math

import numpy as np

from lrexp.compiled import Kernel
from lrexp.matrix import Array

TAB, NEWLINE, SPACE, HASH, PLUS, MINUS, POINT, ZERO, NINE, COLON = b"\t\n #+-.09:"
LOWER_D, LOWER_E, LOWER_I, LOWER_Q = b"deiq"
LOWER_CASE = 32
LARGEST_ID = 2**63 - 1
_FULL_MANTISSA = 10**17  # one more digit still fits 63 bits
_POWER_RANGE = 200
_SPLITTER = 2.0**27 + 1


@functools.cache
def powers_of_ten() -> Array:
    """10^k for |k| <= _POWER_RANGE, each as the nearest float and what that float misses."""
    table = np.empty((2 * _POWER_RANGE + 1, 2))
    for k in range(-_POWER_RANGE, _POWER_RANGE + 1):
        top, bottom = 10 ** max(k, 0), 10 ** max(-k, 0)
        near_top, near_bottom = (top / bottom).as_integer_ratio()
        table[k + _POWER_RANGE] = (top / bottom, (top * near_bottom - near_top * bottom) / (bottom * near_bottom))
    return table


def _ends_token(byte: int) -> bool:
    return byte == SPACE or byte == NEWLINE or byte == TAB or byte == HASH


def _token_end(text: bytes, at: int) -> int:
    while not _ends_token(text[at]):
        at += 1
    return at


def _nearest_float(mantissa: int, exponent: int, cut: bool, powers: Array) -> float:
    """mantissa * 10^exponent correctly rounded, or NaN where this cannot be sure of it."""
    if mantissa < 2**53 and -22 <= exponent <= 22:  # both factors are exact floats
        power = powers[_POWER_RANGE + abs(exponent), 0]
        return mantissa / power if exponent < 0 else mantissa * power
    if abs(exponent) > _POWER_RANGE:
        return math.nan
    # Multiply in twice the precision (Dekker), and accept the result if its error cannot change it.
    a, b = float(mantissa), powers[_POWER_RANGE + exponent, 0]
    a_high, b_high = a * _SPLITTER - (a * _SPLITTER - a), b * _SPLITTER - (b * _SPLITTER - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    rest = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    rest += a * powers[_POWER_RANGE + exponent, 1] + (mantissa - int(a)) * b
    error = product * 1e-28 + (b if cut else 0.0)
    low, high = product + (rest - error), product + (rest + error)
    return low if low == high else math.nan


def _read_number(text: bytes, at: int, powers: Array) -> tuple[float, int]:
    """The token at `at` as a float, NaN if it is not plain, and where the token ends."""
    negative = text[at] == MINUS
    if negative or text[at] == PLUS:
        at += 1
    mantissa, exponent, start, point, cut = 0, 0, at, -1, False
    while True:
        byte = text[at]
        if ZERO <= byte <= NINE:
            if mantissa < _FULL_MANTISSA:
                mantissa = mantissa * 10 + (byte - ZERO)
            else:
                exponent += 1
                cut = True
        elif byte == POINT and point < 0:
            point = at
        else:
            break
        at += 1
    plain = at - start > (point >= 0)
    if point >= 0:
        exponent -= at - point - 1
    if byte | LOWER_CASE == LOWER_E:
        sign = -1 if text[at + 1] == MINUS else 1
        at += 2 if text[at + 1] == MINUS or text[at + 1] == PLUS else 1
        written, start = 0, at
        while ZERO <= text[at] <= NINE and written < 10_000:
            written = written * 10 + (text[at] - ZERO)
            at += 1
        exponent += sign * written
        plain = plain and at > start
    if not (plain and _ends_token(text[at])):
        return math.nan, _token_end(text, at)
    value = _nearest_float(mantissa, exponent, cut, powers)
    return -value if negative else value, at


def _scan(
    text: bytes, has_labels: bool, has_values: bool, powers: Array, out: tuple[Array, ...]
) -> tuple[int, int, int, bool, int]:
    """Read the rows of `text`, which ends in a newline, into the arrays of `out`.

    A number left to Python is stored as NaN, and its position goes into `deferred`. Returns the
    counts of rows, entries and deferred numbers, whether ids ascend in every row, and the
    position of a token that is not a feature, or -1.
    """
    labels, positions, starts, ids, values, deferred = out
    rows, entries, left, at, previous, ascending = 0, 0, 0, 0, -1, True
    in_row = False
    while at < len(text):
        byte, token = text[at], at
        if byte == SPACE or byte == TAB or byte == NEWLINE:
            in_row = in_row and byte != NEWLINE
            at += 1
            continue
        if byte == HASH:
            while text[at] != NEWLINE:
                at += 1
            continue
        is_label = has_labels and not in_row
        if not in_row:
            positions[rows], starts[rows], labels[rows] = at, entries, 0.0
            rows, previous, in_row = rows + 1, -1, True
        if not is_label:
            if byte | LOWER_CASE == LOWER_Q and has_values:
                named = text[at + 1] | LOWER_CASE == LOWER_I and text[at + 2] | LOWER_CASE == LOWER_D
                if not (named and text[at + 3] == COLON):
                    return rows, entries, left, ascending, token
                at = _token_end(text, at)
                continue
            feature = 0
            while ZERO <= byte <= NINE:
                if feature >= LARGEST_ID // 10 and feature > (LARGEST_ID - (byte - ZERO)) // 10:
                    return rows, entries, left, ascending, token
                feature = feature * 10 + (byte - ZERO)
                at += 1
                byte = text[at]
            if at == token or not (byte == COLON if has_values else _ends_token(byte)):
                return rows, entries, left, ascending, token
            ascending = ascending and feature > previous
            ids[entries], values[entries], previous = feature, 1.0, feature
            entries += 1
            if not has_values:
                continue
            at += 1
        value, at = _read_number(text, at, powers)
        if is_label:
            labels[rows - 1] = value
        else:
            values[entries - 1] = value
        if value != value:
            deferred[left] = token
            left += 1
    return rows, entries, left, ascending, -1


def _drop_entries(text: bytes, kept: Array, out: Array) -> int:
    """Copy scanned, labelled rows to `out` without the entries that are not `kept`; return the size."""
    size, entry, at = 0, 0, 0
    in_row = False
    while at < len(text):
        start, keep = at, True
        while text[at] == SPACE or text[at] == TAB:
            at += 1
        if text[at] == HASH:
            while text[at] != NEWLINE:
                at += 1
        if text[at] == NEWLINE:
            at, in_row = at + 1, False
        else:
            if in_row and ZERO <= text[at] <= NINE:
                keep = kept[entry]
                entry += 1
            at, in_row = _token_end(text, at), True
        if keep:
            for source in range(start, at):
                out[size] = text[source]
                size += 1
    return size


SCAN = Kernel(_scan, _ends_token, _token_end, _nearest_float, _read_number)
DROP_ENTRIES = Kernel(_drop_entries, _ends_token, _token_end)
