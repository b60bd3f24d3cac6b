"""What the paired tests show about selectors and other settings, in plain words."""

from typing import Any

import numpy as np

from lrexp.arm import count_of
from lrexp.config.loading import Config
from lrexp.errors import counted
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import SIGNIFICANT
from lrexp.results.table import Row, Table
from lrexp.results.words import amount, joined, p_value

_SIZES = ("keep", "threshold", "train_rows")


class Contests:
    """For one data set's rows of the accuracy and pairs tables."""

    def __init__(self, config: Config, accuracy: Table, pairs: Table, rows: int) -> None:
        self._metric, self._sign, self._margin = config.metric, METRICS[config.metric].sign, config.option("margin")
        self._unit, self._arms = config.option("unit"), {row["arm"]: row for row in accuracy}
        shares = {row.get("train_rows") for row in self._arms.values()} - {"tuned"} or {"tuned"}
        self._shares = sorted(shares, key=lambda share: 0 if share == "tuned" else count_of(share, rows))
        self._all_pairs = [pair for pair in pairs if pair["key"] not in _SIZES]
        self._pairs = [pair for pair in self._all_pairs if pair.get("train_rows") == self._shares[-1]]

    def sentences(self) -> list[str]:
        keys = sorted(dict.fromkeys(pair["key"] for pair in self._pairs), key=lambda key: key != "selector")
        wins, sentences = {key: self._wins(key) for key in keys}, []
        if found := wins.get("selector"):
            more = f"; and {counted(len(found) - 3, 'more such result')}" if len(found) > 3 else ""
            sentences.append(f"Criterion: {'; '.join(found[:3])}{more}.")
        if clear := [found[0] for key, found in wins.items() if found and key != "selector"]:
            sentences.append(f"Settings: {'; '.join(clear)}.")
        widest = {key: self._widest([p for p in self._pairs if p["key"] == key]) for key in keys if not wins[key]}
        named = {key: "criterion" if key == "selector" else key for key in widest}
        if alike := [named[key] for key in widest if widest[key] <= self._margin]:
            sentences.append(f"The choice of {joined(alike, 'or')} matters by under {self._margin:g}.")
        if unclear := [key for key in widest if widest[key] > self._margin]:
            possible = f"differences of up to {amount(max(widest[key] for key in unclear))} remain possible"
            sentences.append(
                f"No choice of {joined([named[k] for k in unclear], 'or')} is shown to be better; {possible}."
            )
        return sentences + self._as_rows_grow()

    def _widest(self, pairs: list[Row]) -> float:
        return max(max(-pair["delta_low"], pair["delta_high"]) for pair in pairs)

    def _gain(self, pair: Row, side: Any) -> float:
        return self._sign * pair["delta"] * (1 if pair["a"] == side else -1)

    def _size(self, pair: Row) -> int:
        arm = self._arms[pair["arm_a"]]
        return pair["keep"] if isinstance(pair["keep"], int) else round(arm.get("columns") or arm["features"])

    def _wins(self, key: str) -> list[str]:
        """Those over most of the settings first."""
        contests: dict[tuple[Any, Any], list[Row]] = {}
        for pair in (pair for pair in self._pairs if pair["key"] == key):
            contests.setdefault((pair["a"], pair["b"]), []).append(pair)
        wins = []
        for sides, pairs in contests.items():
            for winner, loser in (sides, sides[::-1]):
                if won := [pair for pair in pairs if pair["p"] < SIGNIFICANT and self._gain(pair, winner) > 0]:
                    # The gap and its p are those of one row of the pairs table, among the wins that are named.
                    widest = max(won, key=lambda pair: abs(pair["delta"]))
                    gap, prefix = abs(widest["delta"]), "" if key in ("selector", "model") else f"{key} "
                    where, beyond = self._where(won, pairs) if len(pairs) > 1 else ("", "")
                    size = f"by {'up to ' if len(won) > 1 else ''}{amount(gap)}, {p_value(widest['p'])}"
                    text = f"{prefix}{winner} beats {loser}{where} ({size}){beyond}"
                    wins.append((loser == "random", -len(won), -gap, text))
        return [text for *_, text in sorted(wins)]

    def _where(self, won: list[Row], pairs: list[Row]) -> tuple[str, str]:
        sizes, winning = sorted(map(self._size, pairs)), sorted(map(self._size, won))
        if len(set(sizes)) < len(sizes):
            return f" in {len(won)} of {len(pairs)} settings", ""
        if len(won) == len(pairs):
            return " at every size", ""
        first, last = winning[0], winning[-1]
        units = f"{last:,} {self._unit}{'' if last == 1 else 's'}"
        if winning == sizes[: len(won)] and len(won) > 1:
            where = f" up to {units}"
        elif len(won) <= 3:
            where = f" with {joined([*(f'{size:,}' for size in winning[:-1]), units], 'or')}"
        else:
            is_run = winning == [size for size in sizes if first <= size <= last]
            where = f" with {first:,} to {units}" if is_run else f" at {len(won)} sizes from {first:,} to {units}"
        larger = [pair for pair in pairs if self._size(pair) > last]
        are_alike = bool(larger) and self._widest(larger) <= self._margin
        return where, f", and beyond that they differ by under {self._margin:g}" if are_alike else ""

    def _as_rows_grow(self) -> list[str]:
        """At each share of the rows, the selector with the best mean, and whether it is shown to beat the next."""
        if len(self._shares) < 2 or not any(pair["key"] == "selector" for pair in self._all_pairs):
            return []
        parts, leaders = [], []
        for share in self._shares:
            pairs = [pair for pair in self._all_pairs if pair["key"] == "selector" and pair["train_rows"] == share]
            values: dict[str, dict[int, float]] = {}
            for pair in pairs:
                for side in "ab":
                    arm = pair[f"arm_{side}"]
                    values.setdefault(pair[side], {})[arm] = self._arms[arm][self._metric]
            if not values:
                continue
            means = {name: self._sign * float(np.mean(list(own.values()))) for name, own in values.items()}
            first, second = sorted(means, key=lambda name: -means[name])[:2]
            duels = [pair for pair in pairs if {pair["a"], pair["b"]} == {first, second} and pair["p"] < SIGNIFICANT]
            gap = amount(means[first] - means[second])
            if duels and all(self._gain(pair, first) > 0 for pair in duels):
                leaders.append(first)
                parts.append(f"at {share}, {first} beats {second} (by {gap} on average)")
            else:
                parts.append(f"at {share}, {first} is ahead of {second} by {gap}, which may be chance")
        if len(set(leaders)) > 1:
            verdict = "the better criterion changes"
        else:
            verdict = (
                f"{leaders[0]} stays the best"
                if len(leaders) == len(parts)
                else "the better criterion is not shown to change"
            )
        return [f"As training rows grow, {verdict}: {'; '.join(parts)}."]
