"""Low-rank adaptation (Hu et al. 2021): training a small change to each matrix in place of the matrix.

On a CPU, that spares a third of the products, and all the work that each step does for each weight.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_FIXED_SHARE = 1 / 3
"""So much of an encoder, from the bottom, stays as it is and needs no gradients."""
_GAIN = 10.0
"""The factors are stored this many times too small, so that a rate which suits whole matrices suits them too."""


class AdaptedLinear(nn.Module):
    """A fixed linear layer, plus the product of two thin matrices that starts at 0. Rank 0 adds nothing."""

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.down = nn.Parameter(torch.randn(rank, linear.in_features) / linear.in_features**0.5 / _GAIN)
        self.up = nn.Parameter(torch.zeros(linear.out_features, rank))
        self.down.requires_grad = self.up.requires_grad = rank > 0
        self._halved: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        rows, weight, device = inputs.flatten(end_dim=-2), self.weight, inputs.device.type
        if torch.is_autocast_enabled(device):
            if self._halved is None:  # autocast would convert it again at each step
                self._halved = self.weight.to(torch.get_autocast_dtype(device))
            rows, weight = rows.to(self._halved.dtype), self._halved
        outputs = functional.linear(rows, weight, self.bias)
        if len(self.down):
            outputs.addmm_(functional.linear(rows, self.down), self.up.T.to(outputs.dtype), alpha=_GAIN**2)
        return outputs.unflatten(0, inputs.shape[:-1])

    @torch.no_grad()
    def merge(self) -> None:
        """Add the change to the weight, which leaves the tensors of a plain linear layer."""
        self.weight.addmm_(self.up, self.down, alpha=_GAIN**2)
        del self.down, self.up, self._halved


def adapt(encoder: nn.Module, rank: int) -> list[AdaptedLinear]:
    """Fix the weights, and give the upper linear layers a change to train. With no such layers, all weights train."""
    linears = [(name, module) for name, module in encoder.named_modules() if isinstance(module, nn.Linear)]
    if linears:
        encoder.requires_grad_(False)
    for module in encoder.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0  # so few weights need none
    for position, (name, linear) in enumerate(linears):
        encoder.set_submodule(name, AdaptedLinear(linear, rank if position >= int(_FIXED_SHARE * len(linears)) else 0))
    return [module for module in encoder.modules() if isinstance(module, AdaptedLinear)]
