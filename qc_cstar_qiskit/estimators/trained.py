"""What the estimators that train a Torch network share."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_int, check_memory, check_positive, row_blocks
from .._devices import choose_device
from .._linalg import polar_factor
from ..nn import Isometry, Standardize
from ..nn.architecture import ModuleFrontEnd, build, to_inference
from ..nn.team import Team
from ..nn.training import seeded, train
from ..nn.weights import weight_dtype
from . import recipe
from .plumbing import Storable
from .validation import read_seed

MAX_LAYERS = 1000

# Ordinary values scale to at most 16.
_INPUT_LIMIT = 16.0

# For less, copying the network to a GPU would take longer than the work.
_GPU_VALUES = 2**19

Step = Callable[[Any, torch.Tensor], torch.Tensor]


class Trained(Storable):
    """Builds ``architecture_``, trains it, applies it in blocks, and stores its weights."""

    num_layers: int
    epochs: int | str
    device: str
    random_state: Any
    batch_size: int
    learning_rate: float
    standardize: bool
    progress: bool | None
    checkpoint: str | os.PathLike[str] | None
    distributed: bool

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
        check_choice("distributed", self.distributed, (True, False))
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise ValueError(f"checkpoint must be a folder or None; got {self.checkpoint!r}.")
        check_int("num_layers", self.num_layers, high=MAX_LAYERS)
        check_int("batch_size", self.batch_size, low=2)
        check_positive("learning_rate", self.learning_rate)
        if self.epochs != "auto":
            check_int("epochs", self.epochs)

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Wrap all that draws from Torch's generator, the choice of architecture too."""
        # A checkpoint is only found again by a run that starts the same way.
        fixed = self.random_state is None and self.checkpoint is not None
        seed = self._team().gather(read_seed(0 if fixed else self.random_state))[0]
        with seeded(seed, torch.device(choose_device(self.device))), torch.inference_mode(False):
            yield

    def _team(self) -> Team:
        return Team.join() if self.distributed else Team()

    def _train(self, data: list[Any], *, scaling: Any, num_rows: int, **options: Any) -> None:
        """Build, take the scaling from ``scaling``, and train on ``num_rows`` samples."""
        if self.standardize:
            self.architecture_["input_limit"] = _INPUT_LIMIT
        recipe.check_training_size(self.architecture_, min(self.batch_size, len(data[0])))
        self._build(getattr(self, "front_end", None))
        if self.standardize:
            next(m for m in self._trained.modules() if isinstance(m, Standardize)).fit(scaling)
        response = self._probe_module() if self.checkpoint is not None else None
        self.loss_history_ = train(
            self._trained.to(choose_device(self.device)),
            data,
            epochs=recipe.choose_epochs(num_rows) if self.epochs == "auto" else int(self.epochs),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            progress=self.progress,
            checkpoint=self.checkpoint,
            distributed=bool(self.distributed),
            shared=self._shared_part(),
            identity=repr((self.architecture_, response is None or response.round(3).tolist())),
            **options,
        )
        to_inference(self._trained)
        for part in self._trained.modules():
            if isinstance(part, Isometry) and part.pairs.dtype == torch.float64:
                part().copy_(torch.from_numpy(polar_factor(part().numpy())))

    def _build(self, module: Any) -> None:
        self._trained = build(self.architecture_, module)

    def _shared_part(self) -> torch.nn.Module | None:
        """Return the only part that processes have in common, if that is not all of it."""
        return None

    @contextmanager
    def _inference(self, num_values: int) -> Iterator[tuple[Any, str]]:
        """Give the network and its device: for a large job a copy on the GPU, if there is one."""
        network, device = self._network(), "cpu"
        if num_values >= _GPU_VALUES:
            with suppress(ValueError):  # The model may have been trained on another machine.
                device = choose_device(self.device)
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode())
            stack.enter_context(torch.autocast(torch.device(device).type, enabled=False))
            if device != "cpu":
                network = deepcopy(network).to(device)
                # TF32 would make a row's state depend on the size of the call, at about 1e-3.
                stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
            yield network, device

    def _apply(self, function: Step, rows: np.ndarray, *, width: int | None = None) -> np.ndarray:
        """Return ``function(network, block)`` for blocks of rows, each of ``width`` values."""
        net = self.architecture_.get("classifier") or self.architecture_["ansatz"]
        size = max(width or rows.shape[1], net.get("num_circuits", 1) * 2**self.num_qubits_ // 8)
        result = np.empty(0)
        with self._inference(len(rows) * size) as (network, device):
            for block in row_blocks(len(rows), size, entries=2**17):
                batch = torch.from_numpy(rows[block].astype(np.float64)).to(device)
                found = function(network, batch).numpy(force=True)
                if not block.start:
                    check_memory(len(rows) * found[0].nbytes, "The result", "Pass fewer rows.")
                    result = np.empty((len(rows), *found.shape[1:]), found.dtype)
                result[block] = found
        check_in_range(result)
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
            return part.eval()(samples.view(shape).to(weight_dtype(part))).double().numpy()


def check_in_range(results: np.ndarray, rows: Any = None) -> None:
    """Raise ``ValueError`` unless a network's results for ``rows`` of ``X`` are finite."""
    finite = np.isfinite(results.reshape(len(results), -1)).all(axis=1)
    if not finite.all():
        row = np.argmin(finite) if rows is None else rows[np.argmin(finite)]
        raise ValueError(
            f"X in row {row} is so far outside the training data that the network overflows. "
            "Check its units, or drop that row."
        )
