"""The docs' examples, and the package's layering."""

import ast
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import lrexp
from lrexp.config import keys, readers
from lrexp.models.model import Model
from lrexp.models.registry import MODELS, ModelKind, one_by_one
from lrexp.selectors.registry import SELECTORS, selector
from tests.support import DATASETS, ROOT, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "datasets/README.md", ROOT / "results/README.md"]
LAYERS = ["cli", "estimator", "api", "saved", "filters", "reporting", "storage", "results", "experiment", "config"]
LAYERS += ["evaluation", "fitting", "selectors", "transforms", "models", "engine", "data"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.fixture
def shell(monkeypatch):
    for name in ("configs", "datasets"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("original", "generated"))
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return lambda line: subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/walkthroughs.md"])
def test_the_commands_shown_work(shell, page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("lrexp ")]
    assert len(lines) > 3
    for line in lines:
        redirected = re.search(r"> (\S+)", line)
        assert shell(line) or Path(redirected[1]).stat().st_size


def test_the_readme_shows_what_its_commands_print(shell):
    assert blocks("README.md", "text")[0] in shell(blocks("README.md", "sh")[-1])


def test_the_python_and_config_examples(shell):
    assert "report.html" in shell(f"python {write('example.py', blocks('docs/commands.md', 'python')[0])}")
    assert len(lrexp.run(write("example.yaml", blocks("docs/config.md", "yaml")[0])).accuracy) == 7


def test_the_makefile_example_rebuilds_only_what_changed(shell):
    write("Makefile", blocks("docs/workflows.md", "make")[0])

    def commands():
        return sorted(re.findall(r"(?m)^lrexp (\w+)", shell("make -j2")))

    assert commands() == ["report", "run", "run", "show"] and "tabular" in Path("lrtwo.tex").read_text()
    assert commands() == []
    Path("datasets/lrone/test.txt").touch()
    assert commands() == ["report", "run"]


def test_every_key_is_documented():
    documented = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/config.md").read_text()))
    assert {*keys.LISTED, *keys.OPTIONS, *SELECTORS, *MODELS, *readers.DATA_KEYS} <= documented


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert all((page.parent / target).exists() for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()))


def test_imports_point_one_way():
    def depth(name):
        return LAYERS.index(name) if name in LAYERS else len(LAYERS)

    for file in set((ROOT / "lrexp").rglob("*.py")) - set((ROOT / "lrexp").glob("__*")):
        own = depth(file.relative_to(ROOT / "lrexp").parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for package, *inner in ((prefix + alias.name).split(".") for alias in node.names):
                    assert package not in ("statsmodels", "imblearn", "pandas", "polars"), file
                    assert package != "sklearn" or file.name == "estimator.py", file
                    assert package != "lrexp" or not inner or depth(inner[0]) >= own, file


def test_no_package_holds_over_a_fifth_of_the_source():
    lines = Counter()
    for file in (ROOT / "lrexp").rglob("*.py"):
        lines[file.parent] += len(file.read_text().splitlines())
    assert max(lines.values()) <= lines.total() / 5


def test_a_new_selector_and_a_new_model_need_only_their_records(monkeypatch, command):
    def nearest_mean(request):
        X, y = request.sample.sliced(request.columns), request.sample.y
        low, high = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        return Model(
            "logistic", np.append(high - low, (low @ low - high @ high) / 2)[:, None], "yes", np.bincount(y) / len(y)
        )

    monkeypatch.setitem(MODELS, "nearest-mean", ModelKind(one_by_one(nearest_mean), ("decision",)))
    monkeypatch.setitem(SELECTORS, "spread", None)  # so that it is removed afterwards
    selector("spread", label="the spread")(lambda training: training.variance[:, None])
    config = write(
        "c.yaml", f"data: {DATASETS}/lrtwo/train.txt\nmodel: nearest-mean\nselector: [none, spread]\nkeep: [3, 9]"
    )
    assert lrexp.run(config).accuracy["accuracy"][0] > 0.9
    assert "the spread ranks the features" in command("compare", "spread", "weights").stdout
    assert "the spread" in lrexp.report().read_text()
