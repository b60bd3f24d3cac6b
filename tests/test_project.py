"""The docs' examples, and the package's layering."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lrexp
from lrexp.config import keys as schema
from lrexp.config import readers as values
from tests.support import ROOT, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "datasets/README.md", ROOT / "results/README.md"]
LAYERS = ["cli", "api", "reporting", "storage", "results", "experiment", "config", "evaluation", "fitting"]
LAYERS += ["selectors", "transforms", "models", "engine", "data"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.fixture
def shell(monkeypatch):
    for name in ("configs", "datasets"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("original", "generated"))
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return lambda line: subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md"])
def test_the_commands_shown_work(shell, page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("lrexp ")]
    assert len(lines) > 3
    for line in lines:
        redirected = re.search(r"> (\S+)", line)
        assert shell(line) or Path(redirected[1]).stat().st_size


def test_the_readme_shows_what_the_demo_prints(shell):
    printed = shell("lrexp run configs/lrone.yaml").splitlines()
    assert set(blocks("README.md", "text")[0].splitlines()) - {"..."} <= set(printed)


def test_the_python_and_config_examples(shell):
    assert "report.html" in shell(f"python {write('example.py', blocks('docs/commands.md', 'python')[0])}")
    assert len(lrexp.run(write("example.yaml", blocks("docs/config.md", "yaml")[0])).accuracy) == 7


def test_the_makefile_example_rebuilds_only_what_changed(shell):
    write("Makefile", blocks("docs/workflows.md", "make")[0])

    def commands():
        return sorted(re.findall(r"(?m)^lrexp (\w+)", shell("make -j2")))

    assert commands() == ["compare", "report", "run"] and "tabular" in Path("lrtwo.tex").read_text()
    assert commands() == []
    Path("datasets/lrone/test.txt").touch()
    assert commands() == ["report", "run"]


def test_every_key_is_documented():
    documented = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/config.md").read_text()))
    assert {*schema.AXES, *schema.OPTIONS, *schema.SELECTORS, *values.DATA_KEYS} <= documented


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert all((page.parent / target).exists() for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()))


def test_imports_point_one_way():
    def depth(name):
        return LAYERS.index(name) if name in LAYERS else len(LAYERS)

    for file in set((ROOT / "lrexp").rglob("*.py")) - set((ROOT / "lrexp").glob("__*")):
        own = depth(file.relative_to(ROOT / "lrexp").parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.module.startswith(("sklearn", "statsmodels", "imblearn", "pandas")), file
                paths = [f"{node.module}.{alias.name}".split(".") for alias in node.names]
                assert all(depth(path[1]) >= own for path in paths if path[0] == "lrexp"), file
