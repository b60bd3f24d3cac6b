"""From a config to result tables: grid, runner, metrics and paired tests."""
