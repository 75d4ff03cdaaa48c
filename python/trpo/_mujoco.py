import os
from importlib.util import find_spec


def locate_mujoco() -> None:
    """Points the built-in MuJoCo tasks at this interpreter's packages, which need not be on the PATH."""
    for variable, package, parts in [
        ("TRPO_MUJOCO_LIBRARY", "mujoco", ()),
        ("TRPO_MUJOCO_MODELS", "gymnasium", ("envs", "mujoco", "assets")),
    ]:
        spec = find_spec(package)
        if spec and spec.origin:
            os.environ.setdefault(variable, os.path.join(os.path.dirname(spec.origin), *parts))
