import re
from pathlib import Path

import pytest

from lrexp import InputError
from lrexp.config import grid
from lrexp.config import loading as config
from lrexp.config.keys import Shape
from tests.support import CONFIGS, DATASETS, rows_of, write

DATA = f"data: {DATASETS}/lrone/train.txt\n"


def arms(command, text, *options):
    return rows_of(command("run", write("c.yaml", DATA + text), "--dry-run", "--format=csv", *options).stdout)


def test_a_key_multiplies_only_the_arms_that_it_concerns(command):
    found = arms(
        command,
        "model: [logistic, lda]\nC: [1e-4, 1]\nselector: [none, chi2, f-test]\nchi2: [mass, pearson]\nkeep: [1, 20%]",
    )
    assert len(found) == 3 * (1 + 4 + 2)
    assert {row["C"] for row in found} == {"0.0001", "1", ""}


def test_threshold_replaces_the_default_keep_and_joins_a_stated_one(command):
    text = "selector: [chi2, weight-threshold]\nthreshold: 0.2\n"
    assert [(r["keep"], r["threshold"]) for r in arms(command, text)] == [("50%", ""), ("", "0.2")]
    assert [(r["keep"], r["threshold"]) for r in arms(command, text + "keep: 3")] == [("3", ""), ("3", ""), ("", "0.2")]


def test_notes_on_unused_keys_and_meaningless_arms(command, caplog):
    assert len(arms(command, "model: [lda, kernel-lda]\nC: 3\nselector: [chi2, rfe]")) == 3
    assert "c.yaml:3: `C` changes nothing here" in caplog.text
    assert "rfe needs a weight for each feature" in caplog.text


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1},' * 9}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selectr: chi2", "2: unknown key 'selectr'; did you mean 'selector'"),
        ("selector:\n  - none\n  - chi-2", "4: unknown selector 'chi-2'; did you mean 'chi2'"),
        ("selector: none, chi2", r"2: .* write a list as \[none, chi2\]"),
        ("sgd:\n  rat: 1", "3: unknown key 'sgd.rat'; did you mean 'rate'"),
        ("label: y", "2: .* belongs under `data:`"),
        ("C: 1\nC: 2", "3: the key 'C' is given twice"),
        ("C: 0", "2: C must be a number"),
        ("C: .nan", "2: C must be a number"),
        ("keep: 0.5", "2: keep must be a count"),
        ("keep: []", "2: keep is an empty list"),
        ("seed: [1, 2]", "2: seed needs a single value"),
        ("reweight: {0:1, 1:5}", "2: YAML reads '0:1' as one word; add a space"),
        ("reweight: {2: 5}", "2: no row has the label '2'"),
        ("transform: [log1p(a, b)]", "2: .* no commas"),
        ("transform: standardise", "2: unknown transform 'standardise'; did you mean 'standardize'"),
        ("C: [1", "3: not valid YAML"),
        ("model: ridge\nselector: chi2", "3: chi2 needs classes"),
        ("model: [ridge, lda]", "2: regressions and classifiers"),
        ("metric: r2", "2: r2 does not suit"),
        ("decision: min-risk", "2: min-risk needs `costs`"),
        ("tune: [C]", "2: C has only one value"),
        ("name: ../up", "2: the name '../up' must be one folder's name"),
        ("name: /tmp/x", "2: the name"),
        ("name: ..", "2: the name"),
        ("C: " + "[" * 30 + "]" * 30, "2: values are nested deeper"),
        ("C: " + "[" * 50_000, "2: .*nest"),
        (BOMB, "6: with aliases expanded"),
        ("#" * 300_000, "1: a config may hold at most 256 KB"),
        (
            f"selector: chi2\nC: {list(range(1, 2000))}\nkeep: {list(range(1, 2000))}",
            "4: the grid has more than the limit",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_line(command, text, message):
    error = command("run", write("c.yaml", DATA + text + "\n"), status=2).stderr
    assert re.match(f"c.yaml:{message}", error) and error.count("\n") == 1
    assert not Path("results").exists()


def test_labels_are_text_and_switches_are_switches():
    loaded = config.load(
        write("c.yaml", "Data: {train: d, positive: yes}\nreweight: {yes: 3}\nbias: [OFF, yes]\nc: 1e-4")
    )
    assert loaded.axis("data")[0].positive == "yes"
    assert (loaded.axis("reweight"), loaded.axis("bias"), loaded.axis("C")) == ([(("yes", 3),)], [False, True], [1e-4])


def test_paths_follow_the_file_and_overrides_the_working_folder():
    loaded = config.load(write("a/b/c.yaml", "data: ../train\nC: 5"), ["data.test=held", "sgd.rate=0.5", "C=null"])
    assert (loaded.axis("data")[0].train, loaded.axis("data")[0].test) == ("a/train", "held")
    assert (loaded.option("sgd").rate, loaded.axis("C")) == (0.5, [1])
    with pytest.raises(InputError, match="^--set keep: keep must be"):
        config.load("a/b/c.yaml", ["keep=x"])


@pytest.mark.parametrize("file", sorted(CONFIGS.rglob("*.yaml")), ids=lambda file: file.stem)
def test_the_resolved_config_gives_the_same_arms(file):
    loaded = config.load(file)
    again = config.load(loaded.resolved())
    if file.stem == "own":  # a function is named by its file, which now has its whole path
        assert again.axis("selector") == ["chi2", f"{CONFIGS}/own.py:rate_gap"]
        return
    assert grid.expand(again, Shape(3)) == grid.expand(loaded, Shape(3)) and again.stated == loaded.stated
