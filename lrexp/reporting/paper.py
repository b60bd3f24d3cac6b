"""`show --rows --columns`: the metric as a table that is ready for a paper."""

from collections.abc import Callable, Sequence

from lrexp.errors import InputError, note, quoted, suggestion
from lrexp.evaluation.metrics import METRICS
from lrexp.evaluation.statistics import SIGNIFICANT
from lrexp.reporting import views
from lrexp.reporting.pivot import Line, Pivot, pivot
from lrexp.reporting.terminal import paragraphs
from lrexp.results.formats import latex_text, markdown_text, render
from lrexp.results.result import Result
from lrexp.results.table import Row

# How a format writes the best value, one that is shown to be worse, and one that did not converge.
_MARKS = {
    "table": ("best {}", "*{}", "†{}"),
    "markdown": ("**{}**", "{}\\*", "{}†"),
    "latex": ("\\textbf{{{}}}", "{}\\rlap{{$^*$}}", "{}\\rlap{{$^\\dagger$}}"),
}


def pivoted(result: Result, rows: Sequence[str], columns: str | None, format: str) -> str:
    laid_out, across = _laid_out(result, rows, columns)
    metric = result.record["metric"]
    has_unconverged = "no" in result.accuracy["converged"]
    if format not in _MARKS:
        if has_unconverged:
            note("the cells of models that did not converge are empty")
        plain = laid_out.table(lambda line, name: _sound_value(line.cells[name], metric))
        return render(plain, format)
    # Data sets are not rivals, so with those across, the contest runs down each column.
    is_by_column = across == "data"
    cell = _marked_cell(result, laid_out, is_by_column, format)
    best = f"The best of each {'column' if is_by_column else 'row'} is {'marked' if format == 'table' else 'in bold'}"
    tested = " and one setting apart from it" if is_by_column else ""
    legend = (
        f"Held-out {views.metric_label(result)}. {best}. * is worse than the best{tested} "
        f"(paired test, p < {SIGNIFICANT:g} after adjusting for the number of comparisons)."
    )
    legend += f" {views.ABOUT_UNCONVERGED}" if has_unconverged else ""
    table = laid_out.table(cell)
    if format == "table":
        return render(table, format) + paragraphs([legend])
    escape = latex_text if format == "latex" else markdown_text
    lines = [list(map(escape, table.columns))]
    lines += [[escape(v) if name in laid_out.keys else v or "" for name, v in row.items()] for row in table]
    return (_booktabs if format == "latex" else _markdown)(lines, len(laid_out.keys), escape(legend))


def _laid_out(result: Result, rows: Sequence[str], columns: str | None) -> tuple[Pivot, str]:
    known, varying = result.record["keys"], views.shown_keys(result)
    for key in filter(None, [*rows, columns]):
        if key not in known:
            raise InputError(f"this run has no key {quoted(key)}; {suggestion(key, known)}")
    if columns in rows:
        raise InputError(f"{columns} cannot be both --rows and --columns; name two different keys")
    free = [key for key in varying if key not in rows] or [key for key in known if key not in rows]
    across = columns or ("selector" if "selector" in free or not free else free[-1])
    down = [key for key in dict.fromkeys([*rows, *varying]) if key != across]
    return pivot(result.accuracy, down, across, f"all {views.size_column(result)}"), across


def _sound_value(row: Row, metric: str) -> float | None:
    return None if row["converged"] == "no" else row[metric]


def _marked_cell(result: Result, laid_out: Pivot, is_by_column: bool, format: str) -> Callable[[Line, str], str]:
    metric, (bold, worse, unconverged) = result.record["metric"], _MARKS[format]
    tests = [(row["arm_a"], row["arm_b"], row["p"]) for row in result.pairs]
    tests += [(row["arm"], row["baseline"], row["p"]) for row in result.accuracy]
    differing = {frozenset((a, b)) for a, b, p in tests if p is not None and p < SIGNIFICANT}

    def cell(line: Line, name: str) -> str:
        row = line.cells[name]
        text = views.fixed(row[metric])
        if format == "latex":
            text = text.replace("-", "$-$")
        if _sound_value(row, metric) is None:
            return text and unconverged.format(text)
        rivals = [each.cells.get(name) for each in laid_out.lines] if is_by_column else line.cells.values()
        sound = [rival for rival in rivals if rival and _sound_value(rival, metric) is not None]
        best = max(sound, key=lambda rival: METRICS[metric].sign * rival[metric])
        if len(sound) > 1 and views.fixed(best[metric]) == views.fixed(row[metric]):
            return bold.format(text)
        if frozenset((row["arm"], best["arm"])) in differing:
            return worse.format(text)
        return text

    return cell


def _booktabs(lines: list[list[str]], keys: int, legend: str) -> str:
    header, *body = (" & ".join(line) + " \\\\\n" for line in lines)
    alignment = "l" * keys + "r" * (len(lines[0]) - keys)
    return (
        f"% Needs \\usepackage{{booktabs}}.\n\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{header}\\midrule\n"
        f"{''.join(body)}\\bottomrule\n\\end{{tabular}}\n\\par\\smallskip\n{{\\footnotesize {legend}\\par}}\n"
    )


def _markdown(lines: list[list[str]], keys: int, legend: str) -> str:
    rule = ["---"] * keys + ["---:"] * (len(lines[0]) - keys)
    return "".join(f"| {' | '.join(line)} |\n" for line in [lines[0], rule, *lines[1:]]) + f"\n{legend}\n"
