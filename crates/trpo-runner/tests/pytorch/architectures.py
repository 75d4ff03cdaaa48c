"""Policies with other heads, images or a memory. Each draws its own parameters and observations."""

import torch
from torch import Tensor
from torch.distributions import Distribution
from torch.nn import functional

from distributions import Joint, beta, choices, gaussian
from policies import INPUTS, Policy, Theta, linear, mlp, mlp_linears

# Counts that no vector width or tile divides.
ROWS = 203
IMAGES = 70
SEQUENCES = 67

# Planes, height and width. Downsampling and the second stride need zeros after the last pixels.
PICTURE = (2, 25, 21)
BESIDE_PICTURE = 3
GRID = (2, 7, 9)
STEPS = 6
UNITS = 7
# In the order in which PyTorch stacks them.
GATES = [f"senses.memory.{gate}_gate" for gate in ["reset", "update", "new"]]


def linears(sizes: dict[str, tuple[int, int]]) -> Theta:
    return Policy(mlp, sizes, gaussian=False).initial_theta()


def perceptron(outputs: int, inputs: int = INPUTS) -> Theta:
    return linears(mlp_linears(outputs) | {"network.layers.0": (inputs, 24)})


def filters(name: str, *shape: int) -> Theta:
    weight = torch.randn(shape)
    return {f"{name}.weight": weight / weight[0].numel() ** 0.5, f"{name}.bias": 0.1 * torch.randn(shape[0])}


def unequal_log_std() -> Theta:
    return {"log_std": torch.tensor([-0.7, 0.2, -0.3])}


def convolve(theta: Theta, name: str, x: Tensor, stride: tuple[int, int]) -> Tensor:
    return functional.conv2d(x, theta[f"{name}.weight"], theta[f"{name}.bias"], stride)


def vectors() -> Tensor:
    return torch.randn(ROWS, INPUTS)


def beta_policy(theta: Theta, x: Tensor) -> Distribution:
    return beta(mlp(theta, x))


def beta_theta() -> Theta:
    """Four variables: nearly flat, against a bound, skewed and narrow."""
    theta = perceptron(8)
    theta["network.layers.2.weight"] *= 3
    theta["network.layers.2.bias"] += torch.tensor([-3, 20, 2, 46, -2, -1, 9, 40])
    return theta


def joint_policy(theta: Theta, x: Tensor) -> Distribution:
    first, one_of_three, switches, shapes, last = mlp(theta, x).split([2, 3, 4, 4, 1], 1)
    return Joint(
        gaussian(first, theta["log_std"][:2]),
        choices(one_of_three, 1),
        choices(switches, 2),
        beta(shapes),
        gaussian(last, theta["log_std"][2:]),
    )


def joint_theta() -> Theta:
    return perceptron(14) | unequal_log_std()


def masked_policy(theta: Theta, x: Tensor) -> Distribution:
    # This gives a probability of exactly 0, as −∞ does, but keeps PyTorch's derivatives finite.
    return choices(mlp(theta, x[:, :INPUTS]).masked_fill(x[:, INPUTS:] == 0, -1e9), 3)


def masked_theta() -> Theta:
    return perceptron(12)


def vectors_with_masks() -> Tensor:
    """Each of three variables keeps from one to all of its four choices."""
    allowed = (torch.rand(ROWS, 3, 4) < 0.5).scatter(2, torch.randint(4, (ROWS, 3, 1)), True)
    return torch.cat([vectors(), allowed.flatten(1)], 1)


def cnn_policy(theta: Theta, x: Tensor) -> Distribution:
    image = x[:, BESIDE_PICTURE:].unflatten(1, PICTURE) / 255
    image = functional.avg_pool2d(image, 2, ceil_mode=True, divisor_override=4)
    image = convolve(theta, "senses.images.0.layers.0", image, (2, 2)).relu()
    image = convolve(theta, "senses.images.0.layers.1", functional.pad(image, (0, 1)), (2, 2)).relu()
    features = torch.cat([x[:, :BESIDE_PICTURE], image.permute(0, 2, 3, 1).flatten(1)], 1)
    return choices(mlp(theta, features), 1)


def cnn_theta() -> Theta:
    first = filters("senses.images.0.layers.0", 6, 2, 3, 3)
    second = filters("senses.images.0.layers.1", 8, 6, 2, 2)
    return first | second | perceptron(4, BESIDE_PICTURE + 8 * 3 * 3)


def vectors_with_pictures() -> Tensor:
    return torch.cat(
        [torch.randn(IMAGES, BESIDE_PICTURE), torch.randint(256, (IMAGES, *PICTURE)).flatten(1)], 1
    )


def padded_policy(theta: Theta, x: Tensor) -> Distribution:
    # Padding is given as left, right, top, bottom.
    x = convolve(theta, "first", functional.pad(x.unflatten(1, GRID), (0, 1, 1, 2)), (2, 1)).tanh()
    x = convolve(theta, "second", functional.pad(x, (1, 1, 1, 1)), (1, 2)).tanh()
    return gaussian(linear(theta, "head", x.flatten(1)), theta["log_std"])


def padded_theta() -> Theta:
    convolutions = filters("first", 19, 2, 3, 2) | filters("second", 3, 19, 2, 3)
    return convolutions | linears({"head": (3 * 5 * 5, 3)}) | unequal_log_std()


def grids() -> Tensor:
    return torch.randn(IMAGES, *GRID).flatten(1)


def gru_cell(theta: Theta, x: Tensor, state: Tensor) -> Tensor:
    """What `torch.nn.GRUCell` calls."""

    def stacked(name: str) -> Tensor:
        return torch.cat([theta[f"{gate}.{name}"].t() for gate in GATES])

    weights = stacked("input_transform.weight"), stacked("hidden_transform.weight")
    return torch.gru_cell(
        x, state, *weights, stacked("input_transform.bias"), stacked("hidden_transform.bias")
    )


def gru_policy(theta: Theta, rows: Tensor) -> Distribution:
    state, features = None, []
    for row in rows.unflatten(0, (-1, STEPS)).unbind(1):
        x, stored, link = row.split([INPUTS, UNITS, 1], 1)
        state = gru_cell(theta, x, stored if state is None else torch.where(link == 1, state, stored))
        features.append(torch.cat([x, state], 1))
    return gaussian(mlp(theta, torch.stack(features, 1).flatten(0, 1)), theta["log_std"])


def gru_theta() -> Theta:
    sides = {"input_transform": (INPUTS, UNITS), "hidden_transform": (UNITS, UNITS)}
    gates = linears({f"{gate}.{side}": size for gate in GATES for side, size in sides.items()})
    return gates | perceptron(3, INPUTS + UNITS) | unequal_log_std()


def linked_steps() -> Tensor:
    """Stored states are unrelated to carried ones, so taking the wrong one shows."""
    rows = SEQUENCES * STEPS
    return torch.cat(
        [torch.randn(rows, INPUTS), torch.randn(rows, UNITS).tanh(), torch.rand(rows, 1) < 0.8], 1
    )
