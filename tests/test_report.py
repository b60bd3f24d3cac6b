import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import lrexp
from lrexp.results import formats
from lrexp.results.result import TABLES
from lrexp.storage import run_files as store
from tests.support import CONFIGS, DATASETS, ROOT, rows_of, synthetic, write_libsvm


def figures(page):
    found = {
        file.stem for file in page.parent.glob("figures/*.svg") if ElementTree.parse(file).getroot().tag.endswith("svg")
    }
    assert all((page.parent / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG") for name in found)
    assert page.read_text().count("<img") == len(found)
    return found


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lrone", {"features-kept", "scores", "weights", "roc", "confusion"}),
        ("watermelon", {"arms", "weights", "boundary", "roc", "confusion"}),
        ("counts", {"arms", "weights", "transform"}),
    ],
)
def test_the_page_holds_everything_and_opens_with_the_finding(name, expected):
    lrexp.run(CONFIGS / f"{name}.yaml")
    page = lrexp.report()
    text = page.read_text()
    assert figures(page) == expected
    assert text.index("<h2>") == text.index("<h2>Finding") and not re.search(r'(src|href)="(?!data:)', text)


def test_a_large_run_over_two_data_sets_gives_a_small_page():
    data = [
        write_libsvm(name, *synthetic(rows=120, features=size, density=0.1)) for name, size in (("a", 3000), ("b", 50))
    ]
    config = {"name": "m", "data": data, "selector": ["chi2", "f-test"], "keep": list(range(1, 126)), "refit": False}
    assert len(lrexp.run(config, {"folds": 2}).accuracy) == 500
    page = lrexp.report("results/m")
    assert {"a-stability", "b-features-kept"} <= figures(page) and page.stat().st_size < 3_000_000
    assert Path("results/m/model-a.npz").exists()


def test_tables_read_back_as_written():
    folder = lrexp.run(CONFIGS / "lrthree.yaml", {"multiclass": "softmax", "reweight": ["none", {1: 2, 3: 4}]}).folder
    again = store.read(folder)
    for name in TABLES:
        assert formats.render(getattr(again, name), "csv") == (folder / f"{name}.csv").read_text()


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/stored").glob("*/*")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_folders_and_models_of_every_released_format_open(command, stored):
    """These folders are as a release wrote them. Add new ones for a new format; never rewrite these."""
    shutil.copytree(stored, "old")
    assert figures(Path(command("report", "old").stdout.strip()))
    predicted = rows_of(command("predict", "old", stored / "rows.txt").stdout)
    for ours, theirs in zip(predicted, rows_of((stored / "predictions.csv").read_text()), strict=True):
        assert ours.pop("prediction") == theirs.pop("prediction")
        assert list(map(float, ours.values())) == pytest.approx(list(map(float, theirs.values())), abs=1e-7)


def test_a_later_format_is_refused(command):
    record = lrexp.run({"name": "m", "data": DATASETS / "lrone/train.txt"}).folder / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    assert "upgrade lrexp" in command("report", status=2).stderr


def test_settings_with_many_digits_lose_no_figure():
    page = lrexp.report(lrexp.run(CONFIGS / "lrtwo.yaml", {"C": [0.03162277660168379, 0.31622776601683794]}))
    assert {"scores", "weights"} <= figures(page)
