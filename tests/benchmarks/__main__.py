"""python -m tests.benchmarks [PART...]: prints Markdown tables."""

import sys

from tests.benchmarks import choices, commands, methods, selection, shapes, solvers

PARTS = {
    part.__name__: part
    for part in (
        *(commands.sweeps, commands.tuned, commands.drafts, commands.texts, commands.scaling, commands.commands),
        *(solvers.fits, solvers.paths, selection.subsets, choices.columns, choices.more_columns, methods.reading),
        *(methods.models, methods.resamplers, methods.transforms, methods.selectors, methods.whole_runs),
    )
}

if set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"choose from {' '.join(PARTS)}")
shapes.FOLDER.mkdir(exist_ok=True)
for name in sys.argv[1:] or PARTS:
    PARTS[name]()
