"""How a config writes transforms: `log1p(age income) + bins(5 fare) + standardize`."""

import re
from dataclasses import dataclass

from lrexp.errors import InputError, quoted, suggestion

NAMES = ("none", "log1p", "exp", "standardize", "minmax", "maxabs", "binarize", "bins", "poly", "interactions")
_NUMBERED = {"bins": range(2, 101), "poly": range(2, 7)}
_QUOTED = r'"(?:[^"]|"")*"'
_LINK = re.compile(rf"\s*([\w-]+)\s*((?:\((?:{_QUOTED}|[^()\"])*+\)\s*)*)(\+|$)")
_ARGUMENT = re.compile(rf'{_QUOTED}|[^\s,()"]+')


@dataclass(frozen=True)
class Link:
    name: str
    number: int = 0  # of bins, or the degree
    columns: tuple[str, ...] = ()  # all, if empty

    @property
    def learns(self) -> bool:
        """Whether it is fitted on training rows."""
        return self.name not in ("log1p", "binarize", "poly", "interactions")

    def __str__(self) -> str:
        arguments = [str(self.number)] if self.number else []
        arguments += [
            column if re.fullmatch(r'[^\s,()"]+', column) else '"' + column.replace('"', '""') + '"'
            for column in self.columns
        ]
        return f"{self.name}({' '.join(arguments)})" if arguments else self.name


def parse(text: str) -> list[Link]:
    links, at, more = [], 0, True
    while more:
        match = _LINK.match(text, at)
        if not match:
            raise InputError(
                f"{quoted(text)} is not a transform; write it like `log1p(age income) + standardize`, "
                "with spaces and no commas between columns"
            )
        name, at, more = match[1].lower(), match.end(), bool(match[3])
        if name not in NAMES:
            raise InputError(f"unknown transform {quoted(match[1])}; {suggestion(name, NAMES)}")
        arguments = [a[1:-1].replace('""', '"') if a[0] == '"' else a for a in _ARGUMENT.findall(match[2])]
        number = 0
        if name in _NUMBERED:
            allowed = _NUMBERED[name]
            if not (arguments and arguments[0] in map(str, allowed)):
                raise InputError(f"{name} needs a number from {allowed[0]} to {allowed[-1]} first, as in {name}(3)")
            number = int(arguments.pop(0))
        if name != "none":
            links.append(Link(name, number, tuple(arguments)))
    return links


def spell(links: list[Link]) -> str:
    return " + ".join(map(str, links)) or "none"
