"""summary.md: a run's finding and tables, to read or paste."""

from lrexp.reporting import views
from lrexp.results.formats import markdown_text, render
from lrexp.results.result import Result

_PAIRS, _FEATURES = 30, 20


def summary(result: Result) -> str:
    title, *about = map(markdown_text, views.heading(result))
    sections = [f"# {title}\n", *(line + "\n" for line in about), "## Finding\n"]
    sections.append("".join(f"- {markdown_text(sentence)}\n" for sentence in result.finding))
    tables = {
        "Arms": views.accuracy(result, wide=True),
        "All metrics": views.metrics(result),
        "Arms that differ in one key": views.pairs(result, _PAIRS),
    }
    for index, data in enumerate(result.record["datasets"]):
        model = views.model_name(result, data["shown_model"])
        tables["Best features" + f" ({model})" * bool(model)] = views.ranks(result, index, _FEATURES)[0]
    tables["Agreement of the ranks (Spearman)"] = views.agreement(result)
    for name, table in tables.items():
        if len(table):
            sections += [f"## {markdown_text(name)}\n", render(table, "markdown")]
    return "\n".join(sections)
