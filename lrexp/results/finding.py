"""What the tables show, in plain words, claiming no more than their intervals allow."""

from collections.abc import Iterable
from typing import Any

from lrexp.config.loading import Comparison
from lrexp.errors import counted
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import SIGNIFICANT
from lrexp.results.table import Row, Table
from lrexp.selectors.registry import label_of

_CLOSE_AGREEMENT = 0.05
_WHY_SCALED = (
    "The features' ranges differ, so raw weights reflect their units; |w| × sd (scaled-weight) puts them on one scale."
)


def arm_name(row: Row, keys: Iterable[str]) -> str:
    """Such as `chi2, keep 5, bias on`, from the row's cells for these keys."""
    parts = []
    for key in keys:
        if key == "selector":
            parts.append("all features" if row[key] == "none" else str(row[key]))
        elif row[key] is not None:
            parts.append(str(row[key]) if key in ("model", "data") else f"{key} {row[key]}")
    return ", ".join(parts) or "all features"


def varying(table: Table, keys: Iterable[str]) -> list[str]:
    """The keys that tell the table's rows apart."""
    found = {key: set(table[key]) - {None} for key in keys}
    both_sizes = bool(found.get("keep") and found.get("threshold"))
    return [key for key in found if len(found[key]) > 1 or (both_sizes and key in ("keep", "threshold"))]


def _either(keys: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(keys[:-1]), keys[-1]]))


class Finding:
    """For one data set's rows of the accuracy and pairs tables."""

    def __init__(self, accuracy: Table, pairs: Table, keys: list[str], metric: str, margin: float) -> None:
        self._rows, self._pairs = list(accuracy), list(pairs)
        self._keys = varying(accuracy, keys)
        self._metric, self._margin, self._sign = metric, margin, METRICS[metric].sign
        self._words = metric.replace("_", " ")

    def sentences(self, best_arm: int, tied: int, tuned: bool, guess: float | None) -> list[str]:
        """`tied` arms cannot be told from the best one; `guess` is what the best constant prediction scores."""
        best = next(row for row in self._rows if row["arm"] == best_arm)
        if guess is not None and min(self._sign * (best[end] - guess) for end in ("low", "high")) <= 0:
            advice = f"No arm is shown to beat a constant guess, whose {self._words} is {self._amount(guess)}."
        else:
            advice = self._smallest()
        found = [self._best(best, tied, tuned), *self._comparisons(), advice, self._fits()]
        return list(filter(None, found))

    def _amount(self, value: float) -> str:
        return f"{value:.3f}" if 0.001 <= abs(value) < 1000 or not value else f"{value:.2g}"

    def _best(self, best: Row, tied: int, tuned: bool) -> str:
        value = f"{self._amount(best[self._metric])} ({self._amount(best['low'])} to {self._amount(best['high'])})"
        if len(self._rows) == 1:
            honest = ", tuned on training rows only" if tuned else ""
            return f"The {self._words} is {value}{honest}."
        name, most = arm_name(best, self._keys), "highest" if self._sign > 0 else "lowest"
        caution = f"The best of {len(self._rows):,} arms is an optimistic figure; tuning gives a fair one."
        if tied:
            others = f"{counted(tied, 'other')} cannot be told from it"
            return f"No single arm wins: [{name}] has the {most} {self._words}, {value}, but {others}. {caution}"
        return f"[{name}] has the {most} {self._words}, {value}, and beats every other arm. {caution}"

    def _gain(self, row: Row) -> tuple[float, float, float]:
        """A difference and its interval, with better as positive."""
        low, high = sorted((self._sign * row["delta_low"], self._sign * row["delta_high"]))
        return self._sign * row["delta"], low, high

    def _contests(self, key: str) -> dict[tuple[Any, Any], list[Row]]:
        contests: dict[tuple[Any, Any], list[Row]] = {}
        for pair in self._pairs:
            if pair["key"] == key:
                contests.setdefault((pair["a"], pair["b"]), []).append(pair)
        return contests

    def _wins(self, key: str) -> list[str]:
        """The clearest first."""
        wins = []
        for (a, b), pairs in self._contests(key).items():
            for direction, winner, loser in ((1, a, b), (-1, b, a)):
                won = [pair for pair in pairs if pair["p"] < SIGNIFICANT and direction * self._gain(pair)[0] > 0]
                if won:
                    top = max(won, key=lambda pair: abs(pair["delta"]))
                    prefix = "" if key in ("selector", "model") else f"{key} "
                    share = f" in {len(won)} of {len(pairs)} settings, by up to" if len(pairs) > 1 else " by"
                    p = "p < 0.001" if top["p"] < 0.001 else f"p = {top['p']:.2g}"
                    text = f"{prefix}{winner} beats {loser}{share} {self._amount(abs(top['delta']))} ({p})"
                    wins.append((-abs(top["delta"]), text))
        return [text for _, text in sorted(wins)]

    def _comparisons(self) -> list[str]:
        """Who wins on each axis other than size, selectors first, and where nobody does."""
        keys = [key for key in dict.fromkeys(pair["key"] for pair in self._pairs) if key not in ("keep", "threshold")]
        wins = {key: self._wins(key) for key in sorted(keys, key=lambda key: key != "selector")}
        sentences = []
        if found := wins.get("selector"):
            more = f"; pairs.csv has {len(found) - 3} more" if len(found) > 3 else ""
            sentences.append(f"Selectors: {'; '.join(found[:3])}{more}.")
        clear = [found[0] for key, found in wins.items() if found and key != "selector"]
        if clear and len(self._rows) > 2:
            sentences.append(f"Settings: {'; '.join(clear)}.")
        widest = {
            key: max(max(-pair["delta_low"], pair["delta_high"]) for pair in self._pairs if pair["key"] == key)
            for key in wins
            if not wins[key]
        }
        if alike := [key for key in widest if widest[key] <= self._margin]:
            sentences.append(f"The choice of {_either(alike)} matters by less than the margin of {self._margin:g}.")
        if unclear := [key for key in widest if key not in alike]:
            possible = f"differences of up to {self._amount(max(widest[key] for key in unclear))} remain possible"
            sentences.append(f"Whether {_either(unclear)} matters: too few rows to tell; {possible}.")
        return sentences

    def _smallest(self) -> str:
        """Judged against the best arm on all features: matching a poor baseline proves nothing."""
        full = {row["arm"]: row for row in self._rows if row["selector"] == "none"}
        smaller = [row for row in self._rows if row["arm"] not in full and row["baseline"] in full]
        smaller = [row for row in smaller if row["features"] < full[row["baseline"]]["features"]]
        if not smaller:
            return ""
        top = max(self._sign * full[row["baseline"]][self._metric] for row in smaller)
        smaller = [row for row in smaller if self._sign * full[row["baseline"]][self._metric] == top]
        safe = [row for row in smaller if self._gain(row)[1] > -self._margin]
        loss = f"{self._margin:g} in {self._words}"
        if safe:
            row = min(safe, key=lambda row: (row["features"], -self._gain(row)[0]))
            size = f"{row['features']:,.0f} of {full[row['baseline']]['features']:,.0f} features"
            change = f"{row['delta']:+.4f}, from {row['delta_low']:+.4f} to {row['delta_high']:+.4f}"
            name = arm_name(row, self._keys)
            return f"Keep {size} [{name}]: the smallest set shown to lose less than {loss} ({change})."
        if all(self._gain(row)[2] < -self._margin for row in smaller):
            return f"Keep all features: every smaller set tried loses more than {loss}."
        return f"No smaller set is shown to lose less than {loss}: too few rows to tell."

    def _fits(self) -> str:
        statuses = [row["converged"] for row in self._rows]
        problems = {
            "separable": "In {} rows are separable, so unpenalised weights have no optimum; add a penalty.",
            "no": "In {} the solver stopped at its limit before converging.",
        }
        return " ".join(text.format(counted(statuses.count(s), "arm")) for s, text in problems.items() if s in statuses)


def about_comparison(agreement: Table, comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return []
    sentence = _about_agreement(agreement, comparison.scores[0], comparison.scores[1:])
    return [sentence, _WHY_SCALED] if comparison.scales_differ else [sentence]


def _about_agreement(agreement: Table, first: str, others: list[str]) -> str:
    """How one score's ranking agrees with those of others, for one model's rows of the agreement table."""
    found = {
        other: row["spearman"]
        for other in others
        for row in agreement
        if {row["a"], row["b"]} == {first, other} and row["spearman"] is not None
    }
    if not found:
        return "A ranking is all ties, so there is no agreement to measure."
    ordered = sorted(found, key=lambda other: -found[other])
    closest = found[ordered[0]]
    if closest < 0.4:
        degree = "unlike"
    else:
        degree = "exactly as" if closest > 0.9999 else "much as" if closest >= 0.8 else "only partly as"
    verb = "" if degree == "unlike" else " does"
    text = f"{label_of(first)} ranks the features {degree} {label_of(ordered[0])}{verb} (Spearman {closest:.2f})"
    for other in ordered[1:]:
        nearly = "about as close to" if closest - found[other] < _CLOSE_AGREEMENT else "further from"
        text += f", and is {nearly} {label_of(other)} ({found[other]:.2f})"
    return text + "."
