"""MuJoCo's library: checked against its headers, and shared with a user's own code in the process."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

OURS = """
import trpo
trpo.TRPO("HalfCheetah-v5", settings={"rollout.envs": 1, "rollout.steps": 8}).learn(8)
try:
    trpo.TRPO("Hopper-v5", settings={"env.reset_noise_scale": 1e12}).learn(8)
except RuntimeError as error:
    print("refused:", error)
"""

THEIRS = """
import mujoco
model = mujoco.MjModel.from_xml_string(
    "<mujoco><worldbody><body><joint/><geom size='1'/></body></worldbody></mujoco>"
)
data = mujoco.MjData(model)
data.qvel[0] = 1e20
mujoco.mj_step(model, data)
"""

WARNING = "Nan, Inf or huge value in QVEL"
LOG = Path("MUJOCO_LOG.TXT")


def printed_by(*parts):
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(parts)], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_our_simulations_are_quiet():
    printed = printed_by(OURS)
    assert "refused:" in printed and "unstable" in printed
    assert "WARNING" not in printed and not LOG.exists()


@pytest.mark.parametrize("parts", [[OURS, THEIRS], ["import mujoco", OURS, THEIRS]], ids=["trpo", "mujoco"])
def test_a_users_own_warning_is_printed_and_logged_whichever_is_imported_first(parts):
    printed = printed_by(*parts)
    assert printed.count("WARNING") == 1 and WARNING in printed
    assert LOG.read_text().count("WARNING") == 1


def test_a_users_own_handler_stays_and_hears_of_their_instability_alone():
    handler = "import mujoco; mujoco.set_mju_user_warning(lambda text: print('heard:', text))"
    printed = printed_by(handler, OURS, THEIRS)
    assert printed.count("heard: Nan") == 1 and f"heard: {WARNING}" in printed


@pytest.mark.parametrize(
    ("header", "field", "declared"),
    [
        ("mjmodel.h", "geom_type", "int64_t*"),
        ("mjmodel.h", "nbody", "double"),
        ("mjdata.h", "cvel", "float*"),
        ("mjdata.h", "number", "float"),
    ],
)
def test_a_field_of_another_type_is_refused(header, field, declared, monkeypatch):
    package = Path(importlib.util.find_spec("mujoco").origin).parent
    shutil.copytree(package / "include", "other/include")
    shutil.copy(
        next(path for path in package.iterdir() if re.match(r"libmujoco\.|mujoco\.dll", path.name)), "other"
    )
    path = Path("other/include/mujoco", header)
    path.write_text(re.sub(rf"\S+ +{field};", f"{declared} {field};", path.read_text()))
    monkeypatch.setenv("TRPO_MUJOCO_LIBRARY", "other")
    printed = printed_by(
        "import trpo", "try: trpo.TRPO('Hopper-v5')", "except Exception as error: print(error)"
    )
    assert f"`{field}` is `{declared}`" in printed
