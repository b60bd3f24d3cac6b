"""Dates and timestamps as days since 1970, in UTC where they name a zone."""

import re
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from lrexp.data.tables import arrays
from lrexp.matrix import Array

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: k for k, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_NAME = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone_hours>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_FORMS = (
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[日.]?",
    r"(?P<first>\d\d?)[-/.] ?(?P<other>\d\d?)[-/.] ?(?P<year>\d{4})",
    r"(?P<first>\d\d?)/(?P<other>\d\d?)/(?P<year>\d\d)",
    r"(?P<first>\d\d)\.(?P<other>\d\d)\.(?P<year>\d\d)",  # but 1.2.10 is a version
    rf"{_WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?{_NAME}[- /,]*(?P<year>\d{{4}}|\d\d)",
    rf"{_WEEKDAY}{_NAME}[- ](?P<day>\d\d?)(?:st|nd|rd|th)?[-, ]+(?P<year>\d{{4}})",
)
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS_A_DAY = 86_400e6


@cache
def _compiled_forms() -> list[re.Pattern[str]]:
    return [re.compile(form + _TIME, re.I | re.A) for form in _FORMS]


def looks_like_date(text: str) -> re.Match[str] | None:
    if len(text) < 6 or text.isalpha():
        return None
    for form in _compiled_forms():
        if match := form.fullmatch(text.replace("\u202f", " ")):
            return match
    return None


def typed_days(values: Any) -> Array | None:
    """From Arrow's dates or timestamps, or from ISO text with no zone."""
    try:
        moments = values.cast(pa.timestamp("us", getattr(values.type, "tz", None)), safe=False)
    except pa.ArrowException:
        return None
    return arrays.to_numpy(moments.cast(pa.int64())) / _MICROSECONDS_A_DAY


def both_readings(texts: list[str]) -> Array:
    """For each text its days if the day comes first, and if the month does: NaN where that is no date."""
    days = np.full((len(texts), 2), np.nan)
    for row, text in enumerate(texts):
        if match := looks_like_date(text):
            parts = match.groupdict()
            if "first" in parts:
                days[row] = _days(parts, parts["first"], parts["other"]), _days(parts, parts["other"], parts["first"])
            else:
                days[row] = _days(parts, parts["day"], parts["month"])
    return days


def _days(parts: dict[str, Any], day: str, month: str) -> float:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    try:
        moment = datetime(
            year, _MONTH_NUMBERS.get(month.lower()) or int(month), int(day), hour, int(parts["minute"] or 0)
        )
    except ValueError:
        return np.nan
    seconds = float((parts["second"] or "0").replace(",", "."))
    if zone := parts["zone_hours"]:
        seconds -= 3600 * int(zone) + 60 * int(zone[0] + (parts["zone_minutes"] or "0"))
    return (moment - _EPOCH + timedelta(seconds=seconds)) // _MICROSECOND / _MICROSECONDS_A_DAY
