"""Records what PyTorch computes in float64 for four trained policies, as safetensors files beside this one.

    .venv/bin/python crates/trpo-runner/tests/pytorch/record.py

Every input is rounded to f32 first, so a test that loads a file starts from the very same numbers.

| Tensor | Holds |
|---|---|
| `observations`, `actions`, `advantages` | the batch; the advantages are already standardised |
| `theta/NAME`, `vector/NAME` | each parameter, and a random vector of its shape |
| `gradient/NAME` | the gradient of the mean of ratio × advantage |
| `product/NAME` | the Hessian of mean KL(old ‖ new) times the vector, without damping |
| `step/NAME` | the change made by a whole step, with the settings in `reference.py` |
| `kl`, `improvement`, `backtracks` | that step's outcome |
"""

import json
import pathlib
import struct
from dataclasses import dataclass

import torch
from torch import Tensor

from policies import INPUTS, POLICIES, Policy, Theta
from reference import KL_LIMIT, Candidate, Problem

# A count that no vector width or tile divides.
ROWS = 203
MAX_SEEDS = 500


@dataclass
class Case:
    # The teacher's log σ in its first and last dimensions.
    log_std: tuple[float, float] = (-1.0, 0.2)
    # The weight of an action's log-probability in its advantage.
    favour_likely: float = 0.0
    backtracks: int = 0


CASES = {
    "gaussian": Case(),
    "categorical": Case(),
    # The damping counts for little at a narrow σ, and KL outgrows its quadratic model when σ shrinks,
    # so the full step overshoots δ.
    "residual": Case(log_std=(-1.6, -0.8), favour_likely=3.0, backtracks=1),
    # These features are not centred, so F has a few outlying eigenvalues, on which plain conjugate
    # gradient loses orthogonality in f32.
    "layers": Case(),
}


def rounded(values: Tensor) -> Tensor:
    return values.detach().float().double()


def trained_theta(policy: Policy, case: Case) -> Theta:
    """Imitates a noisy teacher: fresh weights, zero biases and equal σ would hide mistakes."""
    theta = {name: part.requires_grad_() for name, part in policy.initial_theta().items()}
    mixing = 0.6 * torch.randn(INPUTS, policy.outputs)
    noise = {"log_std": torch.linspace(*case.log_std, policy.outputs)}
    adam = torch.optim.Adam(theta.values(), lr=1e-2)
    for _ in range(400):
        observations = torch.randn(256, INPUTS)
        actions = policy.head(noise, 1.5 * (observations @ mixing).sin() + 0.3).sample()
        adam.zero_grad()
        (-policy.distribution(theta, observations).log_prob(actions).mean()).backward()
        adam.step()
    return {name: rounded(part) for name, part in theta.items()}


def sampled_problem(policy: Policy, theta: Theta, case: Case) -> Problem:
    observations = rounded(torch.randn(ROWS, INPUTS))
    distribution = policy.distribution(theta, observations)
    actions = rounded(distribution.sample())
    # Advantages that depend on the state and the action, as real ones do, plus noise.
    advantages = actions.reshape(ROWS, -1).sum(1).sin() * observations[:, 0] + torch.randn(ROWS)
    advantages += case.favour_likely * distribution.log_prob(actions)
    advantages = (advantages - advantages.mean()) / advantages.std(correction=0)
    return Problem(policy, theta, observations, actions, rounded(advantages))


def is_clear_cut(tried: list[Candidate]) -> bool:
    """Whether rounding could not change the line search's decisions."""
    return all(abs(candidate.kl / KL_LIMIT - 1) > 0.02 for candidate in tried)


def record(policy: Policy, case: Case) -> dict[str, Tensor]:
    torch.manual_seed(0)
    theta = trained_theta(policy, case)
    for seed in range(MAX_SEEDS):
        torch.manual_seed(seed)
        problem = sampled_problem(policy, theta, case)
        tried = problem.candidates()
        if len(tried) - 1 == case.backtracks and is_clear_cut(tried):
            return tensors(problem, tried)
    raise RuntimeError(f"no batch gave a clear-cut step with {case.backtracks} backtracks")


def tensors(problem: Problem, tried: list[Candidate]) -> dict[str, Tensor]:
    vector = rounded(torch.randn_like(problem.zeros()))
    groups = {
        "theta": problem.theta,
        "gradient": problem.by_name(problem.gradient()),
        "vector": problem.by_name(vector),
        "product": problem.by_name(problem.product(vector)),
        "step": problem.by_name(tried[-1].step),
    }
    return {
        "observations": problem.observations,
        "actions": problem.actions.reshape(ROWS, -1),
        "advantages": problem.advantages,
        "kl": torch.tensor([tried[-1].kl]),
        "improvement": torch.tensor([tried[-1].improvement]),
        "backtracks": torch.tensor([len(tried) - 1]),
    } | {f"{group}/{name}": part for group, parts in groups.items() for name, part in parts.items()}


def safetensors(named: dict[str, Tensor]) -> bytes:
    """The format is small enough to write here, which saves a dependency."""
    entries, body = {}, b""
    for name, tensor in named.items():
        values = struct.pack(f"<{tensor.numel()}f", *tensor.flatten().tolist())
        offsets = [len(body), len(body) + len(values)]
        entries[name] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": offsets}
        body += values
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return struct.pack("<Q", len(header)) + header + body


def main() -> None:
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    for name, case in CASES.items():
        named = record(POLICIES[name], case)
        pathlib.Path(__file__).with_name(f"{name}.safetensors").write_bytes(safetensors(named))
        print(name, *(f"{key} = {named[key].item():.5g}" for key in ["kl", "improvement", "backtracks"]))


if __name__ == "__main__":
    main()
