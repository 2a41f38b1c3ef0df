"""What the estimators that train a Torch network share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_int, check_positive, row_blocks
from .._devices import choose_device
from .._linalg import polar_factor
from ..nn import Isometry, Standardize
from ..nn.architecture import ModuleFrontEnd, build, to_inference
from ..nn.training import seeded, train
from ..nn.weights import weight_dtype
from . import recipe
from .plumbing import Storable
from .validation import read_seed

MAX_LAYERS = 1000

# Ordinary values scale to at most 16.
_INPUT_LIMIT = 16.0


class Trained(Storable):
    """Builds ``architecture_``, trains it, applies it in blocks, and stores its weights."""

    num_layers: int
    epochs: int | str
    device: str
    random_state: Any
    front_end: Any
    batch_size: int
    learning_rate: float
    standardize: bool
    progress: bool | None

    num_qubits_: int
    architecture_: dict[str, Any]
    _trained: Any
    _learns_columns = True

    def _network(self) -> Any:
        if not hasattr(self, "_trained"):  # Quicker than the check, which words the error.
            check_is_fitted(self)
        return self._trained

    def _check_training_settings(self) -> None:
        check_choice("progress", self.progress, (None, True, False))
        check_choice("standardize", self.standardize, (True, False))
        check_int("num_layers", self.num_layers, high=MAX_LAYERS)
        check_int("batch_size", self.batch_size, low=2)
        check_positive("learning_rate", self.learning_rate)
        if self.epochs != "auto":
            check_int("epochs", self.epochs)

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Wrap all that draws from Torch's generator, the choice of architecture too."""
        device = torch.device(choose_device(self.device))
        with seeded(read_seed(self.random_state), device), torch.inference_mode(False):
            yield

    def _train(self, samples: np.ndarray, data: list[np.ndarray], **options: Any) -> None:
        """Build and train on ``data``, with the scaling taken from ``samples``."""
        if self.standardize:
            self.architecture_["input_limit"] = _INPUT_LIMIT
        recipe.check_training_size(self.architecture_, min(self.batch_size, len(data[0])))
        self._build(self.front_end)
        if self.standardize:
            next(m for m in self._trained.modules() if isinstance(m, Standardize)).fit(samples)
        self.loss_history_ = train(
            self._trained.to(torch.device(choose_device(self.device))),
            data,
            epochs=recipe.choose_epochs(len(samples))
            if self.epochs == "auto"
            else int(self.epochs),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            progress=self.progress,
            **options,
        )
        to_inference(self._trained)
        for part in self._trained.modules():
            if isinstance(part, Isometry) and part.pairs.dtype == torch.float64:
                part().copy_(torch.from_numpy(polar_factor(part().numpy())))

    def _build(self, module: Any) -> None:
        self._trained = build(self.architecture_, module)

    def _apply(self, function: Callable[..., torch.Tensor], rows: np.ndarray) -> np.ndarray:
        """Apply a part of the network to blocks of rows, and check that the result is finite."""
        size = max(rows.shape[1], 2**self.num_qubits_)
        with torch.inference_mode(), torch.autocast("cpu", enabled=False):
            blocks = row_blocks(len(rows), size, entries=2**17)
            tensors = (torch.from_numpy(rows[block].astype(np.float64)) for block in blocks)
            result = np.concatenate([function(tensor).numpy() for tensor in tensors])
        finite = np.isfinite(result.reshape(len(rows), -1)).all(axis=1)
        if not finite.all():
            raise ValueError(
                f"X in row {np.argmin(finite)} is so far outside the training data that the "
                "network overflows. Check its units, or drop that row."
            )
        return result

    def _dump(self) -> dict[str, Any]:
        learned = {**super()._dump(), "weights": self._trained.state_dict()}
        if (response := self._probe_module()) is not None:
            # Any module stands for the user's, which is not stored but asked for on loading.
            learned.update(module=torch.nn.Identity(), response=response)
        return learned

    def _restore(self, learned: dict[str, Any]) -> None:
        weights = {name: torch.from_numpy(array) for name, array in learned.pop("weights").items()}
        module, expected = learned.pop("module", None), learned.pop("response", None)
        super()._restore(learned)
        with seeded(0):
            self._build(module)
        to_inference(self._trained)
        self._trained.load_state_dict(weights)
        if (response := self._probe_module()) is not None and not np.allclose(
            response, expected, rtol=1e-3, atol=1e-3, equal_nan=True
        ):
            raise ValueError("With the saved weights, this one computes something else.")

    def _probe_module(self) -> np.ndarray | None:
        """Return what the user's front end, if any, makes of fixed, made-up samples."""
        part = next((m for m in self._trained.modules() if isinstance(m, ModuleFrontEnd)), None)
        if part is None:
            return None
        shape = (4, *self.architecture_["input_shape"])
        samples = 2 * torch.arange(math.prod(shape), dtype=torch.float64).square().sin()
        with torch.no_grad():
            return part(samples.view(shape).to(weight_dtype(part))).double().numpy()
