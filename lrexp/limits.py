"""Sizes above which input is refused. docs/config.md lists them for users."""

CONFIG_BYTES = 256 * 1024
CONFIG_DEPTH = 20
CONFIG_VALUES = 20_000  # with aliases expanded
ARMS = 10_000
SPLITS = 10_000
EVALUATIONS = 1_000_000  # arms × splits, inner ones included
CLASSES = 1_000
LINE_BYTES = 64 * 1024 * 1024
DERIVED_FEATURES = 5_000_000
DERIVED_VALUES = 400_000_000
