import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has a folder of its own, and the programs that it starts find `environments`."""
    inherited = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([*inherited, str(Path(__file__).parent)]))
    temporary = str(tmp_path_factory.mktemp("temporary"))
    monkeypatch.setenv("TMPDIR", temporary)
    monkeypatch.setattr(tempfile, "tempdir", temporary)
    monkeypatch.chdir(tmp_path)
