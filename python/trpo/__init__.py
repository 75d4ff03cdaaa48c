"""Trust Region Policy Optimization for any Gymnasium environment, computed in Rust."""

from trpo._core import VERSION as __version__
from trpo._model import TRPO, report

__all__ = ["TRPO", "__version__", "report"]
