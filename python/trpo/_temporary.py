"""The folder of a run that was given none."""

import glob
import os
import shlex
import shutil
import sys
import tempfile
import traceback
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
        if run and self.has_unsaved_work and self._keeps(run):
            return
        # Its files are closed first, or a network file system would keep them.
        del run
        for folder in self._folders():
            shutil.rmtree(folder, ignore_errors=True)

    def _keeps(self, run: _core.Run) -> bool:
        has_died = _uncaught_exception() != self._earlier_exception and not hasattr(sys, "ps1")
        if not (self.has_failed or has_died or _is_exiting()):
            return False
        folder = self.path
        # Another thread may be in the middle of an iteration.
        with suppress(OSError, RuntimeError, ValueError):
            run.finish()
            folder = os.fspath(run.folder())
        message = f"trpo: the run was not saved, so it is kept in {shlex.quote(folder)}"
        if self.has_failed or has_died:
            say(message)
            return True
        return _core.remove_on_success(self._folders(), message)

    def _folders(self) -> list[str]:
        """With those that the run has made in place of a deleted one."""
        return [self.path, *glob.glob(glob.escape(self.path) + "-recovered-*")]


def _is_exiting() -> bool:
    """Whether the program has ended, or SystemExit has left its last frame and is letting go of its locals."""
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())}
    return modules <= {__name__, "weakref"}


def _uncaught_exception() -> int:
    """Its identity, since holding it would keep its frames alive."""
    return id(getattr(sys, "last_value", None))
