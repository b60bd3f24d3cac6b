"""How lrexp tells a person about their input: one error type, and notes."""

import difflib
import logging
import re
from collections.abc import Iterable

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class InputError(ValueError):
    """Bad usage, config or data. The text reads `file:line: what is wrong, and what to do`."""

    def __str__(self) -> str:
        return printable(super().__str__())


def note(text: str) -> None:
    """Say something that does not stop the run. Unless logging is set up, it goes to standard error."""
    logging.getLogger("lrexp").warning("note: %s", printable(text))


def printable(text: str) -> str:
    """With control characters spelled out, so that they cannot break a line or an SVG, or steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str | bytes, width: int = 60) -> str:
    """Someone's text, cut short and made safe to show in a message."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    return repr(text if len(text) <= width else text[:width] + "...")


def listed(names: Iterable[object], most: int = 8) -> str:
    items = [str(name) for name in names]
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """The nearest valid name, or the list of them where none is near."""
    by_lower = {name.lower(): name for name in valid}
    nearest = difflib.get_close_matches(wrong.lower()[:100], by_lower, n=1, cutoff=0.55)
    if nearest:
        return f"did you mean {by_lower[nearest[0]]!r}?"
    return f"choose from {listed(by_lower.values(), 30)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")
