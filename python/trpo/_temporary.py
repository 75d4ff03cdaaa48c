"""The folder of a run that was given none."""

import glob
import os
import shlex
import shutil
import sys
import tempfile
import weakref
from contextlib import suppress

from trpo import _core
from trpo._process import say


class TemporaryFolder:
    """It goes with its model, unless it holds unsaved work and something has gone wrong."""

    def __init__(self, model: object) -> None:
        self.path = tempfile.mkdtemp(prefix="trpo-")
        self.run: _core.Run | None = None
        self.has_unsaved_work = False
        # Whether the model's last `learn` or `save` has ended in an exception.
        self.has_failed = False
        self._process = os.getpid()
        # Python notes here an exception that nothing has caught. A notebook may have an old one.
        self._earlier_exception = _uncaught_exception()
        weakref.finalize(model, self._close)

    def _close(self) -> None:
        # A forked worker, as of a vector environment, inherits the model but not its folder.
        if os.getpid() != self._process:
            return
        run, self.run = self.run, None
        has_died = _uncaught_exception() != self._earlier_exception and not hasattr(sys, "ps1")
        if run and self.has_unsaved_work and (self.has_failed or has_died):
            with suppress(OSError, RuntimeError, ValueError):
                run.finish()
            say(f"trpo: the run was not saved, so it is kept in {shlex.quote(self.locate(run))}")
            return
        # Its files are closed first, or a network file system would keep them.
        del run
        for folder in [self.path, *glob.glob(glob.escape(self.path) + "-recovered-*")]:
            shutil.rmtree(folder, ignore_errors=True)

    def locate(self, run: _core.Run) -> str:
        try:
            return os.fspath(run.folder())
        except RuntimeError:
            # Another thread is in the middle of an iteration.
            return self.path


def _uncaught_exception() -> int:
    """Its identity, since holding it would keep its frames alive."""
    return id(getattr(sys, "last_value", None))
