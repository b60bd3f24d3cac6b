"""`run`, `compare` and `report`, for Python callers and for the command line alike."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from lrexp.config import comparison, loading
from lrexp.config.loading import Config, ConfigSource, Overrides
from lrexp.config.yaml_tree import is_data
from lrexp.data.dataset import Dataset
from lrexp.errors import InputError, note
from lrexp.experiment.checkpoints import Checkpoints
from lrexp.experiment.plan import Plan, plans_of
from lrexp.experiment.runner import Runner, Submit, on_threads
from lrexp.reporting.summary import summary
from lrexp.results.assembly import Part, assemble, run_part
from lrexp.results.result import Result
from lrexp.storage import run_files
from lrexp.storage.folder import RunFolder
from lrexp.threads import available_cores, can_fork

Location = str | os.PathLike[str]
Score = str | Callable[..., Any]
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")
_FIRST_CONFIG = "configs/lrone.yaml"
_MOST_PROCESSES = 16


def run(
    config: ConfigSource,
    overrides: Overrides = (),
    *,
    results: Location | None = "results",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Run every arm of a config, given as a path or a mapping.

    `overrides` works like --set, as in {"C": [0.1, 1], "data.test": "test.csv"}. The run's folder
    goes under `results`; None writes nothing. Bad input raises InputError.
    """
    return execute(plans_of(loading.load(config, overrides), jobs), results, jobs, scheduler)


def compare(
    a: Score,
    b: Score,
    source: Any = None,
    overrides: Overrides = (),
    *,
    results: Location | None = "results",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Rank the features by two scores, and run both as selectors beside `none`.

    `source` is a config, a data file or data in memory; without it, the latest run under `results` serves.
    """
    return execute(plan_comparison(a, b, source, overrides, results, jobs), results, jobs, scheduler)


def report(run: Location | Result | None = None, *, results: Location = "results") -> Path:
    """Write report.html and its figures for a result or a run's folder, by default the latest. Returns its path."""
    from lrexp.reporting.page import write_report

    if isinstance(run, Result):
        if run.folder is None:
            raise InputError("this result has no folder to hold a report; run it without results=None")
        run = run.folder
    return write_report(Path(run) if run else run_files.latest(Path(results)))


def plan_comparison(
    a: Score, b: Score, source: Any, overrides: Overrides, results: Location | None, jobs: int | None
) -> Iterator[Plan]:
    names, loaded = comparison.score_names(a, b), list[Dataset]()
    if source is None:
        config = _latest_config(names, overrides, results)
    elif isinstance(source, Mapping) or (not is_data(source) and str(source).lower().endswith(_CONFIG_SUFFIXES)):
        config = loading.load(source, overrides)
    else:
        from lrexp.config.draft import drafted

        config, draft = drafted(source if is_data(source) else os.fspath(source), overrides, jobs or available_cores())
        note(draft.in_words(config))
        config, loaded = replace(config, file=None if is_data(source) else Path(source)), [draft.dataset]
    comparison.check(config, names)
    if not loaded and len(config.axis("data")) == 1:  # it may be a pipe, which can be read only once
        loaded = list(config.datasets(jobs))
    yield from plans_of(comparison.comparing(config, names, loaded or config.datasets(jobs)), jobs, loaded)


def _latest_config(names: tuple[str, str], overrides: Overrides, results: Location | None) -> Config:
    for folder in run_files.latest_first(Path(results)) if results else ():
        try:
            record = run_files.read_record(folder)
        except InputError as error:
            note(str(error))
            continue
        if "compared" in record or not run_files.inputs_exist(record):
            continue
        # Its selectors are replaced anyway, and code that a stored folder names must never be run.
        config = loading.load(record["config"] | {"selector": None}, overrides, str(folder / "run.json"))
        if not comparison.objection(config, names):
            note(f"using the config of the latest run that fits, {folder}")
            owner = record["config_file"] and Path(os.path.normpath(folder.resolve() / record["config_file"]))
            return replace(config, file=owner)
    if not Path(_FIRST_CONFIG).is_file():
        raise InputError("there is no earlier run to use; name a config or a data file after the two scores")
    note(f"using {_FIRST_CONFIG}, since there is no earlier run to use")
    return loading.load(_FIRST_CONFIG, overrides)


def execute(plans: Iterator[Plan], results: Location | None, jobs: int | None, scheduler: str | None) -> Result:
    """Data sets are run one after another, so that only one is in memory."""
    started, fitting = time.perf_counter(), 0.0
    plan: Plan | None = next(plans)
    assert plan is not None
    config, parts, folder = plan.config, list[Part](), None
    with ExitStack() as stack:
        if results is not None:
            folder = stack.enter_context(RunFolder(Path(results) / config.name))
            run_files.check_owner(folder.path, config)
        # Tasks are what runs in parallel, and one BLAS thread keeps sums in one order.
        stack.enter_context(threadpool_limits(1, "blas"))
        while plan:
            planned = time.perf_counter()
            with _workers(plan, jobs, scheduler) as submit:
                checkpoints = Checkpoints(folder.scratch, plan.fingerprint) if folder else None
                parts.append(run_part(plan, Runner(submit, checkpoints), parts))
            fitting += time.perf_counter() - planned
            del plan, submit
            plan = next(plans, None)
        seconds = {"reading": time.perf_counter() - started - fitting, "fitting": fitting}
        result = assemble(config, parts, seconds, folder.path if folder else None)
        if folder:
            run_files.write(result, summary(result), folder, config.file)
    return result


def _workers(plan: Plan, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Submit]:
    if scheduler is not None:
        from lrexp.experiment.cluster import on_cluster

        return on_cluster(plan.material, scheduler)
    jobs = jobs or available_cores()
    if (processes := min(jobs, available_cores(), _MOST_PROCESSES)) > 1 and plan.suits_processes and can_fork():
        from lrexp.experiment.processes import in_processes

        return in_processes(plan.material, processes)
    return on_threads(plan.material, jobs)
