import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import lrexp
from lrexp.reporting import terminal, views
from lrexp.reporting.summary import summary
from lrexp.results import formats
from lrexp.results.result import TABLES
from lrexp.results.table import Table
from lrexp.storage import run_files as store
from tests.support import CONFIGS, DATASETS, LREXP, ROOT, rows_of, synthetic, write, write_libsvm


def figures(page):
    found = {
        file.stem for file in page.parent.glob("figures/*.svg") if ElementTree.parse(file).getroot().tag.endswith("svg")
    }
    assert all((page.parent / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG") for name in found)
    assert page.read_text().count("<img") == len(found)
    return found


def text_of(page):
    """What a reader sees, without the figures."""
    return html.unescape(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", page.read_text()))


TWO_CLASSES = {"weights", "roc", "precision-recall", "calibration", "confusion"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lrtwo", {"features-kept", "chi2-mass-vs-weight-threshold", "chi2-pearson-vs-weight-threshold", *TWO_CLASSES}),
        ("watermelon", {"models", "boundary", *TWO_CLASSES} - {"weights"}),
        ("counts", {"models", "weights", "transform"}),
    ],
)
def test_the_page_holds_everything_and_opens_with_the_answer(name, expected):
    result = lrexp.run(CONFIGS / f"{name}.yaml")
    page = lrexp.report()
    assert expected <= figures(page)
    text = text_of(page)
    assert text.index(result.finding[0]) < text.index("The saved model") < text.index("Every model")
    assert not re.search(r'(src|href)="(?!data:|#)', page.read_text())
    assert str(DATASETS) not in text and not re.search(r"(accuracy|ranks|pairs)\.csv|figures/", text)


def test_odds_ratios_are_per_unit_under_standardize():
    X, y = synthetic(features=2)
    config = {"data": write_libsvm("d", X * [1, 10], y), "penalty": "none"}
    plain = lrexp.run(config, results=None).coefficients.where({"feature": "2"})[0]["odds_ratio"]
    page = lrexp.report(lrexp.run(config | {"transform": "standardize"}))
    cells = re.search(r"<tr><td[^>]*>2</td>(.*?)</tr>", page.read_text())[1]
    assert float(re.findall(r">([^<>]+)<", cells)[1]) == pytest.approx(plain, rel=0.005)


def test_many_classes_show_signed_weights_by_class():
    result = lrexp.run({"data": write_libsvm("d", *synthetic(classes=12, rows=600))})
    text = text_of(lrexp.report(result))
    lowest = min(result.coefficients, key=lambda row: row["weight"])
    assert f"{lowest['weight']:.2f}" in text and all(f"class {k} " in text for k in range(12))


def test_each_resampler_has_its_counts():
    result = lrexp.run(CONFIGS / "imbalance.yaml", {"repeats": 1})
    table = views.operating_points(result, 0)
    assert sorted(map(float, table["precision"])) == pytest.approx(sorted(result.accuracy["precision"]), abs=0.002)
    assert {int(row["found"]) + int(row["missed"]) for row in table} == {
        result.record["datasets"][0]["classes"]["fault"]
    }
    assert (lrexp.report().parent / "figures/precision-recall.svg").read_text().count("resample ") == 10


def test_learning_curves_and_a_selector_that_is_never_imported_again():
    write("mine.py", "open('ran', 'w')\ndef score(X, y):\n    return X.var(axis=0)\n")
    config = {"data": write_libsvm("d", *synthetic()), "selector": ["chi2", f"{Path('mine.py').resolve()}:score"]}
    lrexp.run(config | {"keep": 3, "train_rows": ["30%", "100%"], "repeats": 1})
    Path("ran").unlink()
    for arguments in (["report"], ["show", "--rows=train_rows"]):
        subprocess.run([*LREXP, *arguments], check=True, capture_output=True)
    page = Path("results/d/report.html")
    assert {"learning", "mine.py-score-vs-weight-threshold"} <= figures(page) and not Path("ran").exists()
    assert "mine.py:score rank" in text_of(page) and str(Path.cwd()) not in page.read_text()


def test_a_large_run_over_two_data_sets_gives_a_small_page_with_the_verdict_first():
    data = [
        write_libsvm(name, *synthetic(rows=120, features=size, density=0.1)) for name, size in (("a", 3000), ("b", 50))
    ]
    config = {"name": "m", "data": data, "selector": ["chi2", "f-test"], "keep": list(range(1, 126)), "refit": False}
    result = lrexp.run(config, {"folds": 2, "repeats": 1})
    page = lrexp.report("results/m")
    assert {"critical-difference", "a-stability", "b-features-kept"} <= figures(page)
    assert page.stat().st_size < 3_000_000 and Path("results/m/model-a.npz").exists()
    for text in (text_of(page), Path("results/m/summary.md").read_text()):
        assert text.index("Across the 2 data sets") < text.index(result.record["datasets"][0]["finding"][0][:12])


def test_long_names_stay_within_three_megabytes_and_the_page_says_how_many_it_holds():
    names = write("names", "".join(f"{j}{'含' * 400}\n" for j in range(3000)))
    data = {"train": write_libsvm("d", *synthetic(rows=100, features=3000, density=0.1)), "names": names}
    page = lrexp.report(lrexp.run({"data": data, "folds": 2, "repeats": 1}))
    assert 2_000_000 < page.stat().st_size < 3_000_000
    assert re.search(r"holds the first [\d,]+ of 3,000 rows", text_of(page))


def test_a_model_that_did_not_converge_is_marked_in_every_view(command):
    lrexp.run(CONFIGS / "lrtwo.yaml", {"selector": ["none", "chi2"], "keep": [1, 2, 4, 8, 12, 16]})
    result = store.read(Path("results/lrtwo"))
    for name, cell in {"converged": "no", "low": None, "high": None, "p": None}.items():
        result.accuracy[name][1] = cell
    Path("results/lrtwo/accuracy.csv").write_text(formats.render(result.accuracy, "csv"))
    page = lrexp.report()
    for text in (text_of(page), summary(result), terminal.run_view(result), command("show", "--rows=keep").stdout):
        assert text.count("†") >= 2 and "did not converge" in " ".join(text.split())
    assert "did not converge" in (page.parent / "figures/features-kept.svg").read_text()


def test_results_display_in_a_notebook():
    X, y = synthetic(features=2)
    result = lrexp.run({"data": {"train": write_libsvm("d", X, y), "names": write("n", "<i>\n$a$\n")}, "about": "x"})
    assert "&lt;i&gt;" in result.ranks._repr_html_() and not re.search(r"<i>|\$a", result.ranks._repr_html_())
    assert html.escape(result.finding[0]) in result._repr_html_() and "<th>accuracy</th>" in result._repr_html_()
    assert repr(result) == f"<Result of d, 1 model: {result.finding[0]}>"
    assert "first 30 of 40 rows" in Table({"a": list(range(40))})._repr_html_()


def test_tables_read_back_as_written():
    folder = lrexp.run(CONFIGS / "lrthree.yaml", {"multiclass": "softmax", "reweight": ["none", {1: 2, 3: 4}]}).folder
    again = store.read(folder)
    for name in set(TABLES) - {"across"}:
        assert formats.render(getattr(again, name), "csv") == (folder / f"{name}.csv").read_text()


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/stored").glob("*/*")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_folders_and_models_of_every_released_format_open(command, stored):
    """These folders are as a release wrote them. Add new ones for a new format; never rewrite these."""
    shutil.copytree(stored, "old")
    page = Path(command("report", "old").stdout.strip())
    assert "confusion" in figures(page) and "Ranks of the" in text_of(page)
    if stored.parent.name == "1":  # whose odds ratios were per standard deviation
        assert "odds" not in text_of(page) + command("show", "ranks", "old").stdout
    assert json.loads((stored / "run.json").read_text())["datasets"][0]["finding"][0] in text_of(page)
    for arguments in (["old"], ["accuracy", "old"], ["old", "--rows=keep", "--format=latex"]):
        assert command("show", *arguments).stdout
    predicted = rows_of(command("predict", "old", stored / "rows.txt").stdout)
    for ours, theirs in zip(predicted, rows_of((stored / "predictions.csv").read_text()), strict=True):
        assert [ours.pop(key, "") for key in ("id", "prediction")] == [
            theirs.pop(key, "") for key in ("id", "prediction")
        ]
        assert list(map(float, ours.values())) == pytest.approx(list(map(float, theirs.values())), abs=1e-7)


def test_a_later_format_is_refused(command):
    record = lrexp.run({"name": "m", "data": DATASETS / "lrone/train.txt"}).folder / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    assert "upgrade lrexp" in command("report", status=2).stderr


def test_settings_with_many_digits_lose_no_figure():
    page = lrexp.report(lrexp.run(CONFIGS / "lrtwo.yaml", {"C": [0.03162277660168379, 0.31622776601683794]}))
    assert {"chi2-mass-vs-weight-threshold", "weights"} <= figures(page)


def test_a_first_format_folder_with_settings_of_many_digits_keeps_its_ranks(command):
    shutil.copytree(ROOT / "tests/stored/1/libsvm", "old")
    record = json.loads(Path("old/run.json").read_text())
    record["model_keys"], record["datasets"][0]["shown_model"] = ["C"], {"C": 0.03162277660168379}
    Path("old/run.json").write_text(json.dumps(record))
    for name in ("ranks", "agreement"):
        header, *rows = Path(f"old/{name}.csv").read_text().splitlines(keepends=True)
        Path(f"old/{name}.csv").write_text("C," + header + "".join("0.0316227766," + row for row in rows))
    page = Path(command("report", "old").stdout.strip())
    assert "weights" in figures(page) and "Ranks of the features" in text_of(page)
