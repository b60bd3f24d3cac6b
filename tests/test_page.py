"""The report in a real browser, from a run through to the page and to paper."""

import base64
import csv
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

import lrexp
from tests.support import CONFIGS, synthetic, write_libsvm

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
NAMES = ["=1+1", "</script><img src=x onerror=alert(1)>", 'a,"b"', "<!--<script>", "含糖率", "end\uffff"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser):
    """Opens a run's page alone and offline. It must ask for nothing else, and raise no error."""
    problems, contexts = [], []

    def open_page(result, **options):
        url = Path(shutil.copy(lrexp.report(result), "sent.html")).resolve().as_uri()
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or problems.append(request.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


def sheet(page, title):
    return page.locator(".sheet", has=page.locator("h3", has_text=title))


def column(table, place):
    return table.locator(f"tbody td:nth-child({place})").all_text_contents()


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return Path(download.value.path()).read_bytes()


def test_tables_sort_and_any_feature_can_be_looked_up(opened):
    data = write_libsvm("d", *synthetic(features=900, density=0.2))
    result = lrexp.run({"data": data, "selector": "chi2", "keep": 5, "repeats": 1})
    ranks = sheet(opened(result), "Ranks of the features")
    assert column(ranks, 1)[:5] == result.kept[0]
    worst = max(result.ranks, key=lambda row: row["chi2_rank"])["feature"]
    assert worst not in column(ranks, 1)
    ranks.locator("input").fill(worst)
    assert column(ranks, 1)[0] == worst
    ranks.locator("input").fill("")
    for extreme in (min, max):
        ranks.get_by_text("w", exact=True).click()
        assert column(ranks, 1)[0] == extreme(result.ranks, key=lambda row: row["weight"])["feature"]
    ranks.get_by_text("Show more").click()
    assert len(column(ranks, 1)) == 220


def test_names_stay_text_in_the_page_and_in_what_it_saves(opened):
    names = NAMES + [f"{name}{copy}" for copy in range(5) for name in NAMES]  # some are beyond the first rows
    X, y = synthetic(features=len(names))
    with open("d.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*names, "y"], *([*row, k] for row, k in zip(X, y))])
    page = opened(lrexp.run({"data": {"train": "d.csv", "label": "y"}, "repeats": 1}))
    ranks, printable = sheet(page, "Ranks of the features"), {name.replace("\uffff", "\\uffff") for name in names}
    ranks.get_by_text("Show more").click()
    assert set(column(ranks, 1)) == printable and not page.locator("table img").count()
    _, *rows = csv.reader(saved(page, ranks.get_by_text("Save CSV")).decode("utf-8-sig").splitlines())
    assert {row[0] for row in rows} == {"'" + name if name[0] == "=" else name for name in printable}
    assert min(float(row[3]) for row in rows) < 0
    figure = page.locator("figure", has_text="Odds ratios")
    texts = set(ElementTree.fromstring(saved(page, figure.get_by_text("Save SVG"))).itertext())
    assert all(any(text.startswith(name) for text in texts) for name in ("=1+1", "含糖率", "end\\uffff"))
    assert saved(page, figure.get_by_text("Save PNG")).startswith(b"\x89PNG")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_the_page_reads_without_scripts(opened):
    result = lrexp.run(CONFIGS / "lrtwo.yaml")
    page = opened(result, java_script_enabled=False)
    assert page.locator(".finding p").all_inner_texts() == result.finding
    assert column(sheet(page, "The saved model"), 1)[:-1] == result.kept[0]
    assert page.locator("img").first.is_visible() and not page.locator("button, input").count()


def test_on_a_phone_figures_are_legible_and_the_page_is_no_wider_than_the_screen(opened):
    page = opened(lrexp.run(CONFIGS / "imbalance.yaml", {"repeats": 1}), viewport={"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    images = page.evaluate("[...document.images].map(image => [image.src, image.width])")
    assert len(images) > 4
    for source, width in images:
        svg = base64.b64decode(source.partition(",")[2]).decode()
        smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
        assert smallest * width / float(ElementTree.fromstring(svg).get("viewBox").split()[2]) >= 10


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext on PATH")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_printing_cuts_no_column(opened, paper):
    wide = {"C": [0.031622776601, 1], "reweight": ["none", "balanced"], "bias": [True, False], "keep": [1, 2]}
    wide |= {"selector": ["none", "weight-threshold"], "decision": ["argmax", "rescale"], "metric": "balanced_accuracy"}
    page = opened(lrexp.run(CONFIGS / "lrtwo.yaml", wide))
    page.pdf(path="page.pdf", format=paper)
    printed = subprocess.run(["pdftotext", "-layout", "page.pdf", "-"], capture_output=True, text=True).stdout
    lines = [line.split() for line in printed.splitlines()]
    for title in ("Every model", "Other metrics"):
        rows = (
            sheet(page, title)
            .locator("tbody")
            .evaluate(
                "body => [...body.rows].map(row => [...row.querySelectorAll('.n')].map(cell => cell.textContent))"
            )
        )
        assert len(rows) >= 20
        for *_, before, last in (list(filter(None, row)) for row in rows):
            assert any(line[-1:] == [last] and before in line for line in lines), (title, before, last)
    assert "Save CSV" not in printed
