"""Measure what docs/findings.md reports, and rewrite its tables and figures."""

import os
import re
from pathlib import Path
from statistics import NormalDist

import numpy as np
from scipy.stats import wilcoxon

import lrexp
from lrexp.reporting import drawing
from lrexp.results import formats
from lrexp.results.table import Table
from lrexp.selectors.registry import label_of

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
FEATURES, USEFUL, TEST_ROWS, DRAWS = 30, 10, 20_000, 5
SIZES = (300, 3_000, 30_000, 1_000_000)
# The first four are like LROne: mostly positive rows, and features that only raise the odds.
CONDITIONS = {f"{rows:,} rows": {"rows": rows} for rows in SIZES} | {
    "50% positive": {"positive": 0.5},
    "95% positive": {"positive": 0.95},
    "correlation 0.3": {"correlation": 0.3},
    "correlation 0.8": {"correlation": 0.8},
    "weights of both signs": {"both_signs": True},
    "unequal frequencies": {"unequal": True},
}
STUDY = {"solver": "sgd", "bias": "off", "reweight": "none"}
DEFAULT = {"solver": "newton", "bias": "on", "reweight": "none"}
MASS, PEARSON, COUNTS, WEIGHT, CENTERED = SCORES = (
    "chi2-mass",
    "chi2-pearson",
    "chi2-counts",
    "weight-threshold",
    "centered-weight",
)


def write_synthetic(seed, rows=30_000, positive=0.75, correlation=0.0, both_signs=False, unequal=False):
    """0-1 features from thresholded Gaussians, correlated in threes, and labels from a logistic model."""
    rng, total = np.random.default_rng(seed), rows + TEST_ROWS
    weights = rng.permutation(np.append(np.linspace(2, 0.2, USEFUL), np.zeros(FEATURES - USEFUL)))
    signs, frequencies = rng.choice([-1, 1], FEATURES), np.exp(rng.uniform(np.log(0.01), np.log(0.7), FEATURES))
    shared = rng.standard_normal((total, FEATURES // 3)).repeat(3, axis=1)
    hidden = correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.standard_normal((total, FEATURES))
    X = hidden < ([NormalDist().inv_cdf(share) for share in frequencies] if unequal else 0)
    margin = X @ (weights * signs if both_signs else weights) + rng.logistic(size=total)
    y = margin > np.quantile(margin, 1 - positive)
    folder, ids = ROOT / "datasets/generated", np.arange(FEATURES).astype(str).astype(object)
    folder.mkdir(exist_ok=True)
    for name, part in (("train", slice(rows)), ("test", slice(rows, None))):
        with open(folder / f"{name}.txt", "w") as file:
            file.writelines(f"{label:d} {' '.join(ids[row])}\n" for label, row in zip(y[part].tolist(), X[part]))


def measure():
    """For each condition, a list of (accuracy, agreement, pairs) tables: one a draw."""
    runs = {}
    for name, condition in CONDITIONS.items():
        print(name, flush=True)
        for seed in range(DRAWS):
            write_synthetic(seed, **condition)
            result = lrexp.run(ROOT / "configs/findings/synthetic.yaml", results=None)
            runs.setdefault(name, []).append((result.accuracy, result.agreement, result.pairs))
    result = lrexp.run(ROOT / "configs/findings/real.yaml", results=None)
    for data, name in enumerate(("LROne", "LRTwo", "a1a", "LRThree")):
        runs[name] = [tuple(result.of_data(table, data) for table in (result.accuracy, result.agreement, result.pairs))]
    return runs


def spearman(draws, model, a, b):
    return np.mean([r["spearman"] for _, table, _ in draws for r in table.where(model) if {r["a"], r["b"]} == {a, b}])


def agreement_table(runs):
    columns = {
        "study: mass, centered": (STUDY, MASS, CENTERED),
        "study: mass, |w|": (STUDY, MASS, WEIGHT),
        "+ bias": (STUDY | {"bias": "on"}, MASS, WEIGHT),
        "+ reweight": (STUDY | {"reweight": "balanced"}, MASS, WEIGHT),
        "newton: mass, centered": (DEFAULT, MASS, CENTERED),
        "newton: mass, |w|": (DEFAULT, MASS, WEIGHT),
        "newton: pearson, |w|": (DEFAULT, PEARSON, WEIGHT),
        "newton: counts, |w|": (DEFAULT, COUNTS, WEIGHT),
    }
    return [
        {"data": name} | {title: f"{spearman(draws, *pair):.2f}" for title, pair in columns.items()}
        for name, draws in runs.items()
    ]


def selection_table(runs, model):
    rows = []
    for name, draws in runs.items():
        metric, row = "auc" if name in CONDITIONS else "accuracy", {"data": name}
        for selector in ("none", *SCORES, "scaled-weight"):
            value = np.mean([arms.where(model | {"selector": selector})[0][metric] for arms, _, _ in draws])
            row["all" if selector == "none" else label_of(selector)] = f"{value:.3f}"
        duels = [pairs.where(model | {"a": PEARSON, "b": WEIGHT})[0] for _, _, pairs in draws]
        wins = [sum(duel["p"] < 0.05 and side * duel["delta"] > 0 for duel in duels) for side in (1, -1)]
        rows.append(row | {"pearson : |w| wins": "{} : {}".format(*wins)})
    return rows


def text_tables():
    """From the folder of outside data, without which they stay as they are."""
    if "LREXP_TEST_DATA" not in os.environ:
        print("LREXP_TEST_DATA is not set, so the tables on text are left as they are")
        return {}
    sets = {"data": os.path.join(os.environ["LREXP_TEST_DATA"], "public/forman/*.arff.gz")}
    result = lrexp.run(ROOT / "configs/findings/text.yaml", sets, results=None)
    arms, selectors = result.accuracy, [name for name in dict.fromkeys(result.accuracy["selector"]) if name != "none"]
    names, shares, sizes = (list(filter(None, dict.fromkeys(arms[key]))) for key in ("data", "train_rows", "keep"))

    def row(cells):
        means = {s: np.mean(arms.where(cells | {"selector": s})["f1"]) for s in selectors}
        everything = arms.where({key: cells[key] for key in cells if key != "keep"} | {"selector": "none"})
        return {"all words": f"{np.mean(everything['f1']):.3f}"} | {label_of(s): f"{means[s]:.3f}" for s in selectors}

    def duel(cells):
        """On how many sets chi-square is ahead of the weights, and Wilcoxon's p over the sets."""
        a, b = (np.array(arms.where(cells | {"selector": s})["f1"]) for s in ("chi2", WEIGHT))
        return {"chi2 ahead of |w|": f"{np.sum(a > b)} of {len(a)}, p = {wilcoxon(a, b).pvalue:.2f}"}

    settings = [{"keep": size, "train_rows": share} for size in sizes for share in shares]
    return {
        "sets": [{"data": name} | row({"data": name, "keep": sizes[0], "train_rows": shares[-1]}) for name in names],
        "growth": [{"words": s["keep"], "rows": s["train_rows"]} | row(s) | duel(s) for s in settings],
    }


def agreement_figure(runs):
    figure, all_axes = drawing.panels(3, 3.2, sharey=True)
    models = {
        "the study's trainer": STUDY,
        "the study's trainer with a bias": STUDY | {"bias": "on"},
        "newton with a bias": DEFAULT,
    }
    pairs = ((MASS, CENTERED), (MASS, WEIGHT), (PEARSON, WEIGHT))
    for axes, (title, model) in zip(all_axes, models.items()):
        for index, pair in enumerate(pairs):
            values = [spearman(runs[f"{rows:,} rows"], model, *pair) for rows in SIZES]
            axes.plot(SIZES, values, label=" vs ".join(map(label_of, pair)), **drawing.look(index))
        drawing.log_scale(axes, "x")
        axes.set_xticks(SIZES, ["300", "3k", "30k", "1M"])
        axes.set(title=title, xlabel="training rows")
        axes.grid()
    all_axes[0].set_ylabel("Spearman")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def selection_figure(runs):
    figure, all_axes = drawing.panels(2, 3.8, sharey=True, sharex=True)
    for axes, (title, model) in zip(all_axes, {"the study's trainer": STUDY, "newton with a bias": DEFAULT}.items()):
        rows = selection_table(runs, model)
        for index, score in enumerate((MASS, PEARSON, CENTERED)):
            gaps = [float(row[label_of(score)]) - float(row["|w|"]) for row in rows]
            axes.plot(gaps, range(len(rows)), ls="", mfc="none", label=label_of(score), **drawing.look(index))
        axes.axvline(0, color="#333", lw=0.8)
        axes.set_yticks(range(len(rows)), list(runs))
        axes.set(title=title, xlabel="AUC or accuracy, less that of |w|", ylim=(len(rows) - 0.5, -0.5))
        axes.grid()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def main():
    runs, page = measure(), HERE.with_suffix(".md")
    text = page.read_text()
    tables = {"agreement": agreement_table(runs), "selection": selection_table(runs, DEFAULT)} | text_tables()
    for name, rows in tables.items():
        table = formats.render(Table.from_rows(rows), "markdown")
        text = re.sub(rf"(<!-- {name} -->\n).*?(<!-- end -->)", lambda m, t=table: m[1] + t + m[2], text, flags=re.S)
    page.write_text(text)
    with drawing.style():
        for name, figure in (("agreement", agreement_figure(runs)), ("selection", selection_figure(runs))):
            figure.savefig(HERE / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main()
