"""Adam on the complex Stiefel manifold."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from .weights import squared_abs

# Single precision drifts about 1e-7 from the manifold per step.
_REPROJECT_EVERY = 8

_MAX_FORMED_ROWS = 256


class CayleyAdam(Optimizer):
    """Adam for square or tall complex matrices with ``Uᴴ U = I``, which each step keeps.

    With ``M`` the momentum divided by the root of one second moment per matrix::

        P = M − U Uᴴ M / 2,    A = P Uᴴ − U Pᴴ,    t = min(lr, 1 / ‖A‖₁)
        U ← (I + t A / 2)⁻¹ (I − t A / 2) U

    The cap on ``t`` makes a learning rate as large as 1 safe. A thin matrix of more than 256
    rows never forms ``A``, and is capped by ``√2 ‖A U‖_F``, which bounds its eigenvalues too.

    Args:
        params: Complex tensors ``(..., rows, columns)`` or real pairs ``(..., rows, columns, 2)``
            with orthonormal columns, or parameter groups of them. Leading axes stack matrices.
        lr: The largest step.
        betas: Decay of the first and the second moment.
        eps: Added to the root of the second moment.

    Raises:
        ValueError: If a setting is out of range or a parameter is not an isometry.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 0.1,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a group, after checking its settings and that its matrices are isometries."""
        super().add_param_group(param_group)
        group = self.param_groups.pop()
        if not (group["lr"] >= 0 and group["eps"] > 0):
            raise ValueError(
                f"lr must be at least 0 and eps above 0; got {group['lr']} and {group['eps']}."
            )
        if not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"betas must lie in [0, 1); got {group['betas']}.")
        for index, parameter in enumerate(group["params"]):
            _check_isometry(f"params[{index}]", parameter.detach())
        self.param_groups.append(group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient; return the closure's loss, if any."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group)
        return loss

    def _update(self, parameter: Tensor, grad: Tensor, group: dict[str, Any]) -> None:
        matrix, grad = _as_complex(parameter), _as_complex(grad.contiguous())
        state = self.state[parameter]
        if not state:
            state["step"] = 0
            state["exp_avg"] = torch.zeros_like(parameter)
            state["exp_avg_sq"] = matrix.real.new_zeros(*matrix.shape[:-2], 1, 1)
        state["step"] += 1
        step, (beta1, beta2) = state["step"], group["betas"]
        momentum = _as_complex(state["exp_avg"]).lerp_(grad, 1 - beta1)
        power = torch.view_as_real(grad.resolve_conj()).square().sum((-3, -2, -1))
        # `load_state_dict` casts state to the parameter's type, which may be complex.
        second = state["exp_avg_sq"].real.lerp_(power[..., None, None], 1 - beta2)
        scale = 1 / ((1 - beta1**step) * ((second / (1 - beta2**step)).sqrt() + group["eps"]))

        rows, columns = matrix.shape[-2:]
        low_rank = 2 * columns < rows
        overlap = None if rows == columns else matrix.mH @ momentum
        half = momentum / 2 if overlap is None else momentum - matrix @ overlap / 2
        if formed := not low_rank or rows <= _MAX_FORMED_ROWS:
            skew = half @ matrix.mH
            skew = skew - skew.mH
        # This is A U: the momentum's part in the tangent space.
        momentum.copy_(skew @ matrix if overlap is None else half - matrix @ overlap.mH / 2)
        if formed:
            norm = squared_abs(skew).sqrt_().sum(-2, keepdim=True).amax(-1, keepdim=True)
        else:
            norm = 2**0.5 * torch.linalg.matrix_norm(momentum, keepdim=True)
        size = torch.minimum(group["lr"] * scale, 1 / norm)
        if low_rank:
            # A = left @ rightᴴ has rank 2k, so Woodbury's identity needs only a 2k × 2k solve.
            scaled = size * half
            left, right = torch.cat([scaled, matrix], -1), torch.cat([matrix, -scaled], -1)
            matrix -= left @ _solve_shifted(right.mH @ left / 2, right.mH @ matrix)
        else:
            matrix -= _solve_shifted(size / 2 * skew, size * momentum)
        if step % _REPROJECT_EVERY == 0:
            # One Newton-Schulz step toward the polar factor squares the drift.
            matrix -= matrix @ _gram_error(matrix) / 2


def _as_complex(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_complex() else torch.view_as_complex(tensor)


def _gram_error(matrix: Tensor) -> Tensor:
    error = matrix.mH @ matrix
    error.diagonal(dim1=-2, dim2=-1).sub_(1)
    return error


def _solve_shifted(matrix: Tensor, right: Tensor) -> Tensor:
    """Return ``(I + matrix)⁻¹ right``, overwriting ``matrix``."""
    matrix.diagonal(dim1=-2, dim2=-1).add_(1)
    return torch.linalg.solve_ex(matrix, right).result


def _check_isometry(name: str, tensor: Tensor) -> None:
    pairs = tensor.ndim >= 3 and tensor.shape[-1] == 2
    if not (tensor.ndim >= 2 if tensor.is_complex() else pairs):
        raise ValueError(
            f"{name} must be complex (..., rows, columns) or real (..., rows, columns, 2); got "
            f"{tensor.dtype} of shape {tuple(tensor.shape)}. split_parameters sorts a module's."
        )
    matrix = _as_complex(tensor)
    if not (_gram_error(matrix).abs() < 1e-3).all():
        raise ValueError(
            f"{name} must be square or tall with orthonormal columns; its matrices of shape "
            f"{tuple(matrix.shape[-2:])} are not. Start from Isometry or a QR factor."
        )
