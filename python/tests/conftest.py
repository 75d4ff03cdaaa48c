import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    """Each test has a folder of its own, and the programs that it starts find `environments`."""
    inherited = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([*inherited, str(Path(__file__).parent)]))
    monkeypatch.chdir(tmp_path)
