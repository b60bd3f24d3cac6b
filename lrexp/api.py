"""`run`, `compare` and `report`, for Python callers and for the command line alike."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from lrexp.config import loading as configs
from lrexp.config.loading import Config, ConfigSource, Overrides
from lrexp.errors import InputError, note
from lrexp.experiment import comparison
from lrexp.experiment.checkpoints import Checkpoints
from lrexp.experiment.plan import Plan, load_data, make_plan
from lrexp.experiment.runner import Runner, Submit, on_threads
from lrexp.experiment.trials import Trials
from lrexp.results.result import Result, assemble
from lrexp.storage import run_files as store
from lrexp.storage.folder import RunFolder
from lrexp.threads import available_cores

Location = str | os.PathLike[str]
_FIRST_CONFIG = "configs/lrone.yaml"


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
    return execute(plan_run(configs.load(config, overrides), jobs), results, jobs, scheduler)


def compare(
    a: str,
    b: str,
    source: ConfigSource | None = None,
    overrides: Overrides = (),
    *,
    results: Location | None = "results",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Rank the features by two scores, and run both as selectors beside `none`.

    `source` is a config or a data file; without it, the latest run under `results` serves.
    """
    return execute(plan_comparison(a, b, source, overrides, results, jobs), results, jobs, scheduler)


def report(run: Location | Result | None = None, *, results: Location = "results") -> Path:
    """Write report.html and its figures for a result or a run's folder, by default the latest. Returns its path."""
    from lrexp.reporting.page import write_report

    if isinstance(run, Result):
        if run.folder is None:
            raise InputError("this result has no folder to hold a report; run it without results=None")
        run = run.folder
    latest = [Path(run)] if run else store.latest_first(Path(results))
    if not latest:
        raise InputError(f"{results}: there is no run here yet; start with `lrexp run CONFIG`")
    return write_report(latest[0])


def plan_run(config: Config, jobs: int | None) -> Plan:
    started = time.perf_counter()
    return replace(make_plan(config, load_data(config, jobs or available_cores())), started=started)


def plan_comparison(
    a: str, b: str, source: ConfigSource | None, overrides: Overrides, results: Location | None, jobs: int | None
) -> Plan:
    started, jobs = time.perf_counter(), jobs or available_cores()
    a, b = comparison.score_names(a, b)
    if source is None:
        return _plan_on_latest(
            lambda config: _comparing(a, b, config, load_data(config, jobs), started), overrides, results
        )
    if isinstance(source, Mapping) or str(source).lower().endswith((".yaml", ".yml", ".json")):
        config = configs.load(source, overrides)
        return _comparing(a, b, config, load_data(config, jobs), started)
    from lrexp.config.draft import drafted

    config, draft = drafted(os.fspath(source), overrides, jobs)
    note(draft.in_words(config))
    return _comparing(a, b, replace(config, file=Path(source)), [draft.dataset], started)


def _comparing(a: str, b: str, config: Config, datasets: list, started: float) -> Plan:
    config, sides = comparison.comparing(config, a, b, datasets)
    return replace(make_plan(config, datasets), sides=sides, started=started)


def _plan_on_latest(plan_for: Callable[[Config], Plan], overrides: Overrides, results: Location | None) -> Plan:
    for folder in store.latest_first(Path(results)) if results else ():
        try:
            record = store.read_record(folder)
            if "compared" in record or not store.inputs_exist(record):
                continue
        except InputError:
            continue
        config = configs.load(record["config"], overrides, str(folder / "run.json"))
        owner = record["config_file"] and Path(os.path.normpath(folder.resolve() / record["config_file"]))
        try:
            plan = plan_for(replace(config, file=owner))
        except comparison.UnsuitableError:
            continue
        note(f"using the config of the latest run that fits, {folder}")
        return plan
    if not Path(_FIRST_CONFIG).is_file():
        raise InputError("there is no earlier run to use; name a config or a data file after the two scores")
    note(f"using {_FIRST_CONFIG}, since there is no earlier run to use")
    return plan_for(configs.load(_FIRST_CONFIG, overrides))


def execute(plan: Plan, results: Location | None, jobs: int | None, scheduler: str | None) -> Result:
    config, planned = plan.config, time.perf_counter()
    with ExitStack() as stack:
        folder = checkpoints = None
        if results is not None:
            folder = stack.enter_context(RunFolder(Path(results) / config.name))
            store.check_owner(folder.path, config)
            checkpoints = Checkpoints(folder.scratch, plan.data_keys)
        # Pieces are what runs in parallel, and one BLAS thread keeps sums in one order.
        stack.enter_context(threadpool_limits(1, "blas"))
        trials = Trials(plan)
        trials.run(Runner(stack.enter_context(_workers(plan, jobs, scheduler)), checkpoints))
        result = assemble(trials)
        if plan.sides:
            comparison.add_comparison(result, config, plan.sides)
        seconds = {"reading": planned - plan.started, "fitting": time.perf_counter() - planned}
        result.record["seconds"] = {stage: round(value, 3) for stage, value in seconds.items()}
        if folder:
            store.write(result, folder, config.file)
    return result


def _workers(plan: Plan, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Submit]:
    if scheduler is None:
        return on_threads(plan.datasets, jobs or available_cores())
    from lrexp.experiment.cluster import on_cluster

    return on_cluster(plan.datasets, scheduler)
