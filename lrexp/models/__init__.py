"""Linear models, the strategies around them, and decision rules."""

from lrexp.models import discriminant, linear  # noqa: F401  (they register their models)
