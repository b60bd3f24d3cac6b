"""The answer in plain words: what to keep, what it costs, and how steadily it was chosen."""

from collections import Counter

from lrexp.arm import Arm
from lrexp.config.loading import Comparison, Config
from lrexp.errors import counted, listed
from lrexp.evaluation.metrics import METRICS
from lrexp.results.kept import Kept
from lrexp.results.recommendation import Recommendation
from lrexp.results.table import Row, Table
from lrexp.results.words import amount, arm_name, joined, varying
from lrexp.selectors.registry import label_of

_NAMED = 15
_SELECTING = ("selector", "keep", "threshold")
_CLOSE_AGREEMENT = 0.05
_WHY_SCALED = (
    "The features' ranges differ, so raw weights reflect their units; |w| × sd (scaled-weight) puts them on one scale."
)


class Answer:
    def __init__(
        self, config: Config, accuracy: Table, advice: Recommendation, kept: Kept, tuned: dict[str, object]
    ) -> None:
        """`tuned` holds what tuning chose on all rows."""
        self._advice, self._kept, self._rows, self._tuned = advice, kept, accuracy, tuned
        self._metric, self._margin, self._unit = config.metric, config.option("margin"), config.option("unit")
        self._keys, self._label = varying(accuracy, config.shown_keys), METRICS[config.metric].label
        self._row, self._is_tested = accuracy[advice.entry], all(spec.test for spec in config.axis("data"))

    def sentences(self) -> list[str]:
        if not self._advice.beats_guess:
            fair = (
                f", or {amount(self._advice.fair)} once corrected for being chosen"
                if self._advice.candidates > 1
                else ""
            )
            return [
                f"Nothing is recommended: no model is shown to beat a constant guess, whose {self._label} is "
                f"{amount(self._advice.guess)}.",
                f"The saved model{self._settings(' (', ')', self._keys)} has {self._figure()}{fair}.",
            ]
        return list(filter(None, [self._keep(), self._cost(), self._fair(), self._steadiness()]))

    def _settings(self, before: str, after: str, keys: list[str]) -> str:
        keys = [key for key in keys if self._row[key] is not None and key not in self._tuned]
        parts = [arm_name(self._row, keys)] if keys else []
        if self._tuned:
            parts.append(f"{arm_name(self._tuned, self._tuned)} from tuning")
        return before + ", ".join(parts) + after if parts else ""

    def _figure(self) -> str:
        row = self._row
        return f"{self._label} {amount(row[self._metric])} ({amount(row['low'])} to {amount(row['high'])})"

    def _keep(self) -> str:
        kept, count = self._kept, len(self._kept.names)
        if count == kept.total:
            why = f": every smaller set that was tried loses more than {self._margin:g} in {self._label}"
            why = why if self._advice.smaller_ones_lose else ""
            which = f"both {self._unit}s" if count == 2 else f"all {counted(count, self._unit)}"
            return f"Keep {which}{why}." if count > 1 else f"Keep {kept.names[0]}."
        inputs = ""
        if (
            self._unit == "feature"
            and (kept.inputs, kept.all_inputs) != (count, kept.total)
            and 1 < kept.all_inputs < kept.total
        ):
            inputs = f", from {kept.inputs:,} of {counted(kept.all_inputs, 'column')}"
        return f"Keep {count:,} of {counted(kept.total, self._unit)}{inputs}: {listed(kept.names, _NAMED)}."

    def _deciding_keys(self) -> tuple[list[str], list[Row]]:
        """The keys that must be named, since another value has another result, and the tied arms that they leave."""
        keys, alike = list(self._keys), set(self._advice.alike)

        def matching(keys: list[str]) -> set[int]:
            own = self._row
            return {place for place, row in enumerate(self._rows) if all(row[key] == own[key] for key in keys)}

        for key in (key for key in self._keys if key not in _SELECTING):
            if matching(fewer := [other for other in keys if other != key]) <= alike:
                keys = fewer
        any_selector = matching([key for key in keys if key not in (*_SELECTING, "chi2")])
        return keys, [self._rows[place] for place in sorted(alike & any_selector)]

    def _cost(self) -> str:
        advice, (keys, tied) = self._advice, self._deciding_keys()
        others = [key for key in keys if key not in (*_SELECTING, "train_rows")]
        verb = "it gives" if len(self._kept.names) == 1 else "they give"
        names = list(dict.fromkeys(row["selector"] for row in tied))
        alike = " alike" if len(names) > 1 else ""
        how = [] if {"none", "tuned"} & set(names) else [f"chosen by {joined(names)}{alike}"]
        text = ", ".join([*how, *filter(None, [self._settings("with ", "", others)]), f"{verb} {self._figure()}"])
        text = text[0].upper() + text[1:]
        if advice.entry == advice.reference:
            return text + "."
        reference = self._rows[advice.reference]
        which = (
            f"all {self._kept.total:,}"
            if reference["selector"] == "none"
            else f"the best ({arm_name(reference, self._keys)})"
        )
        if advice.loss > 1e-9:
            change = f"a loss of {amount(advice.loss)}, and at most {amount(advice.worst_loss)}"
        elif advice.worst_loss > 0:
            change = f"no loss, though one of up to {amount(advice.worst_loss)} remains possible"
        else:
            change = "no loss"
        text += f", against {amount(reference[self._metric])} with {which}: {change}."
        if advice.rows_needed and advice.rows_needed < 1e9:
            rows = f"{float(f'{advice.rows_needed:.2g}'):,.0f} {'test ' if self._is_tested else ''}rows"
            text += f" About {rows} would show whether the loss is under {self._margin:g}."
        return text

    def _fair(self) -> str:
        if self._advice.candidates == 1:
            return ""
        chosen = f"Corrected for being the pick of {self._advice.candidates:,} models"
        return f"{chosen}, the {self._label} to expect on new rows is {amount(self._advice.fair)}."

    def _steadiness(self) -> str:
        kept = self._kept
        if not kept.shares or len(kept.names) in (kept.total, kept.always):
            return ""
        shares = dict(zip(kept.names[kept.always :], kept.shares[kept.always :]))
        steady = [name for name, share in shares.items() if share == 1]
        if len(steady) == len(shares):
            return f"Every split of the rows chose the same {'one' if len(shares) == 1 else 'ones'}."
        unsteady = [name for name in shares if shares[name] < 1]
        shown = unsteady if len(unsteady) <= 4 else sorted(unsteady, key=shares.__getitem__)[:3]
        parts = [
            f"{shares[name]:.0%} chose {name}"
            + (f", and the others mostly {kept.stand_ins[name]} instead" if name in kept.stand_ins else "")
            for name in shown
        ]
        if len(shown) < len(unsteady):
            rest = [shares[name] for name in unsteady if name not in shown]
            span = f"{min(rest):.0%}" + (f" to {max(rest):.0%}" if min(rest) < max(rest) else "")
            parts.insert(0, f"{span} chose each of {len(rest):,}{' more' if steady else ' of them'}")
        if not steady:
            return f"None was chosen by every split of the rows: {'; '.join(parts)}."
        first = joined(steady) if len(steady) <= 4 else f"{len(steady):,} of them"
        return f"Every split of the rows chose {first}; {'; '.join(parts)}."


def about_fits(accuracy: Table, passed_over: Counter[Arm], tuned: tuple[str, ...], is_saved: bool) -> list[str]:
    statuses, sentences = Counter(accuracy["converged"]), []
    if statuses["separable"]:
        sentences.append(
            f"In {counted(statuses['separable'], 'model')} the classes can be separated, so weights without a penalty "
            "have no best value; add a penalty."
        )
    if statuses["no"]:
        sentences.append(
            f"{counted(statuses['no'], 'model')} did not converge, and took no part in any test or choice."
        )
    if passed_over:
        names = dict.fromkeys(arm_name(vars(arm), tuned) for arm in passed_over)
        sentences.append(f"Tuning passed over settings that did not converge: {listed((f'[{n}]' for n in names), 4)}.")
    if not is_saved:
        sentences.insert(0, "No model is saved: none both converged and is more than a random control.")
    return sentences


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
