from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from ringnavd.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Like `ringnavd`, but in this process and in `tmp_path`, which saves half a second a call."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def run(*args):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        return SimpleNamespace(returncode=result.exit_code, stdout=result.stdout, stderr=result.stderr)

    return run
