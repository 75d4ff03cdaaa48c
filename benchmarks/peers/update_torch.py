"""Times the update of `update.py` in eager PyTorch. Only the line search waits for the device."""

import torch
from torch import Tensor
from torch.autograd import grad
from torch.nn.utils import parameters_to_vector

import gaussian_policy
import operations
import perceptron
import solver
import update
from operations import Head

# Burn's CUDA backend multiplies in TF32 too.
torch.backends.cuda.matmul.allow_tf32 = True
device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")

w, ops = update.from_command_line(), operations.of_torch()
policy0, critic0 = ([torch.tensor(part, device=device) for part in parts] for parts in update.networks(w))
theta0, discounts = parameters_to_vector(policy0), torch.tensor(update.discounts(w), device=device)
batch = [torch.from_numpy(part) for part in update.batch(w)]


def head(theta: Tensor, observations: Tensor) -> Head:
    parts = theta.split([part.numel() for part in policy0])
    log_std, *layers = (part.view_as(like) for part, like in zip(parts, policy0))
    return perceptron.forward(torch.tanh, layers, observations, torch.addmm), log_std


def values_of(critic: list[Tensor], observations: Tensor) -> Tensor:
    return perceptron.forward(torch.tanh, critic, observations, torch.addmm).squeeze(1)


def trust_region_step(
    observations: Tensor, actions: Tensor, advantage: Tensor
) -> tuple[Tensor, float, float]:
    """The new θ, the improvement and the KL."""
    theta = theta0.detach().requires_grad_()
    traced = head(theta, observations)
    old = [part.detach() for part in traced]
    old_log_prob, advantage = gaussian_policy.log_prob(ops, old, actions), solver.standardize(advantage)

    def surrogate(new: Head) -> Tensor:
        return (torch.exp(gaussian_policy.log_prob(ops, new, actions) - old_log_prob) * advantage).mean()

    # Jᵀu is linear in u, so its gradient there gives Jv. JᵀMJv takes fewer products than double backprop.
    u = [torch.zeros_like(part, requires_grad=True) for part in old]
    pulled, precision = grad(traced, theta, u, create_graph=True), torch.exp(-2 * old[1]) / w.rows

    def fisher(v: Tensor) -> Tensor:
        mean, log_std = grad(pulled, u, v, retain_graph=True)
        return grad(traced, theta, [precision * mean, 2 * log_std], retain_graph=True)[0]

    before = surrogate(traced)
    full = solver.full_step(w, fisher, grad(before, theta, retain_graph=True)[0])
    for tries in range(solver.TRIES):
        candidate = theta0 + solver.BACKTRACK_RATIO**tries * full
        new = head(candidate, observations)
        measured = [surrogate(new) - before.detach(), gaussian_policy.mean_kl(ops, old, new)]
        improvement, kl = torch.stack(measured).tolist()
        if improvement > 0 and kl <= w.kl_limit:
            return candidate, improvement, kl
    return theta0, 0.0, 0.0


def fit_critic(observations: Tensor, targets: Tensor) -> list[Tensor]:
    critic = [part.clone().requires_grad_() for part in critic0]
    adam = torch.optim.Adam(critic, w.learning_rate, fused=True)
    for _ in range(w.critic_epochs):
        for rows in torch.randperm(w.rows, device=device).split(w.critic_batch):
            adam.zero_grad()
            predicted = values_of(critic, observations.index_select(0, rows))
            torch.nn.functional.mse_loss(predicted, targets.index_select(0, rows)).backward()
            adam.step()
    return critic


def whole_update() -> tuple[float, float]:
    observations, actions, rewards, cuts = (part.to(device) for part in batch)
    values, last_values = (values_of(critic0, rows) for rows in (observations, cuts))
    advantage = update.advantages(w, ops.concatenate, discounts, rewards, values, last_values)
    theta, improvement, kl = trust_region_step(observations, actions, advantage)
    parameters_to_vector([theta, *fit_critic(observations, advantage + values)]).detach().cpu()
    return improvement, kl


gpu = None if device.type == "cpu" else torch.cuda.get_device_name() if device.type == "cuda" else device.type
update.report(w, whole_update, gpu)
