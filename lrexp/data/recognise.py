"""Tell libsvm, 0-1, ARFF and tables apart by their first rows, and refuse to guess."""

import re
from itertools import islice, pairwise

from lrexp.data.source import Source
from lrexp.errors import InputError

FORMATS = ("libsvm", "0-1", "table", "arff")
TABLE_NAME = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz|zstd?))?$", re.I)
_ARFF_START = re.compile(rb"(?:\s|%[^\n]*+)*+@(?:relation|attribute)\s", re.I)
_LIBSVM_ROW = re.compile(rb"(?:(?:[-+]?[\w.,+]+)\s+)?(?:qid|-?\d+):[^\s:;|]*(?:\s+\S+:|\s*$)")
_ZERO_ONE_ROW = re.compile(rb"[-+]?\d+(?:\.\d*)?(?:\s+\d+)*+$")


def first_rows(source: Source, most: int = 200) -> list[bytes]:
    """The first lines that hold more than a comment."""
    lines = (match[0].partition(b"#")[0].strip() for match in re.finditer(rb"[^\n]+", source.head))
    return list(islice(filter(None, lines), most))


def is_arff(source: Source) -> bool:
    return bool(_ARFF_START.match(source.head))


def recognise(source: Source) -> str:
    if TABLE_NAME.search(source.name):
        return "table"
    rows = first_rows(source)
    with_features = [row for row in rows if len(row.split(None, 1)) > 1]
    if with_features and 2 * sum(bool(_LIBSVM_ROW.match(row)) for row in with_features) >= len(with_features):
        return "libsvm"
    whole_numbers = [row.split() for row in rows if _ZERO_ONE_ROW.match(row)]
    if 2 * len(whole_numbers) < len(rows):
        return "table"
    if len({len(row) for row in whole_numbers}) != 1:
        return "0-1"
    # Rows of one length may be a table of whole numbers just as well as lists of ids.
    if len(whole_numbers) < len(rows) and len({len(row.split()) for row in rows[-len(whole_numbers) - 1 :]}) == 1:
        return "table"
    ascending = all(float(a) < float(b) for row in whole_numbers for a, b in pairwise(row[1:]))
    distinct = sum(len(set(row[1:])) == len(row) - 1 for row in whole_numbers) > 0.9 * len(whole_numbers)
    label_first = len({row[0] for row in whole_numbers}) < len({row[-1] for row in whole_numbers})
    if ascending or (distinct and label_first):
        return "0-1"
    raise InputError(
        f"{source.name}:1: rows of whole numbers, all of one length, may be 0-1 rows or a table; "
        "set data.format to 0-1 or table"
    )
