"""Records what PyTorch computes in float64 for several policies, as safetensors files beside this one.

    .venv/bin/python crates/trpo-runner/tests/pytorch/record.py

Every input is rounded to f32 first, so a test that loads a file starts from the very same numbers.

| Tensor | Holds |
|---|---|
| `observations`, `actions`, `advantages` | the batch; the advantages are already standardised |
| `pixels` | if there is a picture, the rest of each observation, as bytes |
| `theta/NAME`, `vector/NAME` | each parameter, and a random vector of its shape |
| `gradient/NAME` | the gradient of the mean of ratio × advantage |
| `product/NAME` | the Hessian of mean KL(old ‖ new) times the vector, without damping |
| `step/NAME` | the change made by a whole step, with the settings in `reference.py` |
| `kl`, `improvement`, `backtracks` | that step's outcome |
| `entropy` | the mean entropy before it, where the case asks for that |
"""

import json
import pathlib
import struct
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Distribution

import architectures as a
from policies import INPUTS, POLICIES, Policy, Theta
from reference import KL_LIMIT, Candidate, Problem

MAX_SEEDS = 500


@dataclass
class Case:
    policy: Callable[[Theta, Tensor], Distribution]
    theta: Callable[[], Theta]
    observations: Callable[[], Tensor] = a.vectors
    # The column from which on an observation holds pixels.
    first_pixel: int | None = None
    # The weight of an action's log-probability in its advantage.
    favour_likely: float = 0.0
    backtracks: int = 0
    entropy: bool = True


def trained(
    name: str, log_std: tuple[float, float] = (-1.0, 0.2), favour_likely: float = 0.0, backtracks: int = 0
) -> Case:
    policy = POLICIES[name]
    return Case(
        policy.distribution,
        lambda: trained_theta(policy, log_std),
        favour_likely=favour_likely,
        backtracks=backtracks,
        entropy=False,
    )


CASES = {
    "gaussian": trained("gaussian"),
    "categorical": trained("categorical"),
    # The damping counts for little at a narrow σ, and KL outgrows its quadratic model when σ shrinks,
    # so the full step overshoots δ.
    "residual": trained("residual", log_std=(-1.6, -0.8), favour_likely=3.0, backtracks=1),
    # These features are not centred, so F has a few outlying eigenvalues, on which plain conjugate
    # gradient loses orthogonality in f32.
    "layers": trained("layers"),
    "beta": Case(a.beta_policy, a.beta_theta),
    "joint": Case(a.joint_policy, a.joint_theta),
    "masked": Case(a.masked_policy, a.masked_theta, a.vectors_with_masks),
    "cnn": Case(a.cnn_policy, a.cnn_theta, a.vectors_with_pictures, first_pixel=a.BESIDE_PICTURE),
    "padded": Case(a.padded_policy, a.padded_theta, a.grids),
    "gru": Case(a.gru_policy, a.gru_theta, a.linked_steps),
}


def rounded(values: Tensor) -> Tensor:
    return values.detach().float().double()


def trained_theta(policy: Policy, log_std: tuple[float, float]) -> Theta:
    """Imitates a noisy teacher: fresh weights, zero biases and equal σ would hide mistakes.

    `log_std` is the teacher's log σ in its first and last dimensions.
    """
    theta = {name: part.requires_grad_() for name, part in policy.initial_theta().items()}
    mixing = 0.6 * torch.randn(INPUTS, policy.outputs)
    noise = {"log_std": torch.linspace(*log_std, policy.outputs)}
    adam = torch.optim.Adam(theta.values(), lr=1e-2)
    for _ in range(400):
        observations = torch.randn(256, INPUTS)
        actions = policy.head(noise, 1.5 * (observations @ mixing).sin() + 0.3).sample()
        adam.zero_grad()
        (-policy.distribution(theta, observations).log_prob(actions).mean()).backward()
        adam.step()
    return theta


def sampled_problem(theta: Theta, case: Case) -> Problem:
    observations = rounded(case.observations())
    rows, distribution = len(observations), case.policy(theta, observations)
    actions = rounded(distribution.sample())
    # Advantages that depend on the state and the action, as real ones do, plus noise.
    advantages = actions.reshape(rows, -1).sum(1).sin() * observations[:, 0] + torch.randn(rows)
    advantages += case.favour_likely * distribution.log_prob(actions)
    advantages = (advantages - advantages.mean()) / advantages.std(correction=0)
    return Problem(case.policy, theta, observations, actions, rounded(advantages))


def is_clear_cut(tried: list[Candidate]) -> bool:
    """Whether rounding could not change the line search's decisions."""
    return all(abs(candidate.kl / KL_LIMIT - 1) > 0.02 for candidate in tried)


def record(case: Case) -> dict[str, Tensor]:
    torch.manual_seed(0)
    theta = {name: rounded(part) for name, part in case.theta().items()}
    for seed in range(MAX_SEEDS):
        torch.manual_seed(seed)
        problem = sampled_problem(theta, case)
        tried = problem.candidates()
        if len(tried) - 1 == case.backtracks and is_clear_cut(tried):
            return tensors(case, problem, tried)
    raise RuntimeError(f"no batch gave a clear-cut step with {case.backtracks} backtracks")


def tensors(case: Case, problem: Problem, tried: list[Candidate]) -> dict[str, Tensor]:
    vector = rounded(torch.randn_like(problem.zeros()))
    groups = {
        "theta": problem.theta,
        "gradient": problem.by_name(problem.gradient()),
        "vector": problem.by_name(vector),
        "product": problem.by_name(problem.product(vector)),
        "step": problem.by_name(tried[-1].step),
    }
    named = {
        "observations": problem.observations[:, : case.first_pixel],
        "actions": problem.actions.reshape(len(problem.actions), -1),
        "advantages": problem.advantages,
        "kl": torch.tensor([tried[-1].kl]),
        "improvement": torch.tensor([tried[-1].improvement]),
        "backtracks": torch.tensor([len(tried) - 1]),
    }
    if case.first_pixel is not None:
        named["pixels"] = problem.observations[:, case.first_pixel :].byte()
    if case.entropy:
        named["entropy"] = problem.entropy().reshape(1)
    return named | {
        f"{group}/{name}": part for group, parts in groups.items() for name, part in parts.items()
    }


def safetensors(named: dict[str, Tensor]) -> bytes:
    """The format is small enough to write here, which saves a dependency."""
    entries, body = {}, b""
    for name, tensor in named.items():
        dtype, code = ("U8", "B") if tensor.dtype == torch.uint8 else ("F32", "f")
        values = struct.pack(f"<{tensor.numel()}{code}", *tensor.flatten().tolist())
        offsets = [len(body), len(body) + len(values)]
        entries[name] = {"dtype": dtype, "shape": list(tensor.shape), "data_offsets": offsets}
        body += values
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return struct.pack("<Q", len(header)) + header + body


def main() -> None:
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    for name, case in CASES.items():
        named = record(case)
        pathlib.Path(__file__).with_name(f"{name}.safetensors").write_bytes(safetensors(named))
        print(name, *(f"{key} = {named[key].item():.5g}" for key in ["kl", "improvement", "backtracks"]))


if __name__ == "__main__":
    main()
