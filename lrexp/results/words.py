"""Names of arms and amounts, as sentences and views write them."""

from collections.abc import Iterable

from lrexp.results.table import Row, Table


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


def amount(value: float) -> str:
    size = abs(value)
    if size >= 1000:
        return f"{value:,.0f}" if size < 1e12 else f"{value:.3g}"
    return f"{value:.3f}" if size >= 0.0005 or not size else f"{value:.1g}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def joined(parts: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
