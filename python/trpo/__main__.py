"""The `trpo` command, which here also takes any id that Gymnasium has registered."""

import signal
import sys

from trpo import _core
from trpo._mujoco import locate_mujoco
from trpo._process import fill_standard_streams


def main() -> None:
    fill_standard_streams()
    # As with `python -m`, so that `module:Env-v0` finds a module in the working folder.
    sys.path.append("")
    # Python would only take note of Ctrl-C until Rust returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    locate_mujoco()
    program = "trpo" if sys.argv[0].endswith(".py") else sys.argv[0]
    sys.exit(_core.command([program, *sys.argv[1:]]))


if __name__ == "__main__":
    main()
