"""The figures that Hashimoto and Hataya report, and the network that they describe."""

import torch

TABLE_1 = {
    "mnist": {"none": 0.8354, "4": 0.9395, "8": 0.9512, "16": 0.9628, "32": 0.9620},
    "fashion-mnist": {"none": 0.3962, "4": 0.8359, "8": 0.8480, "16": 0.8594, "32": 0.8600},
    "kmnist": {"none": 0.3572, "4": 0.7308, "8": 0.7883, "16": 0.8110, "32": 0.8128},
}
"""By the number of interacting circuits; ``"none"`` is the column without interaction."""

TABLE_2 = {
    "mnist": {"normalize": 0.9190, "scale": 0.9638},
    "fashion-mnist": {"normalize": 0.8070, "scale": 0.8297},
    "kmnist": {"normalize": 0.7683, "scale": 0.8356},
}


def hidden_layers(width: int, seed: int) -> torch.nn.Module:
    """Return the first three layers of the paper's MLP. The estimators add the fourth."""
    torch.manual_seed(seed)
    layers = [(torch.nn.Linear(size, width), torch.nn.LeakyReLU()) for size in (784, width, width)]
    for linear, _ in layers:
        torch.nn.init.kaiming_normal_(linear.weight)
    return torch.nn.Sequential(*sum(layers, ()))
