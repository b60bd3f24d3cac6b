import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from lrexp.cli.main import cli


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def outside():
    """Other people's data files, which the project does not hold."""
    if "LREXP_TEST_DATA" not in os.environ:
        pytest.skip("LREXP_TEST_DATA does not name the folder of outside data")
    return Path(os.environ["LREXP_TEST_DATA"])


@pytest.fixture
def command():
    def invoke(*arguments, status=0, input=None):
        result = CliRunner().invoke(cli, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
