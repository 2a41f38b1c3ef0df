"""What each rank runs: ``python -m tests.distributed.worker SCENARIO FOLDER``."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch.optim.optimizer import register_optimizer_step_post_hook

from qc_cstar_qiskit import CStarEncoder, FidelitySVC, PeerClassifier, Runner, load, nn, save
from qc_cstar_qiskit.nn import checkpoints
from qc_cstar_qiskit.nn.team import fingerprint

RANK = int(os.environ.get("RANK", 0))
X, Y = load_digits(return_X_y=True)
VIEWS = [list(range(24)), list(range(24, 64))]


class Dying(torch.nn.Linear):
    """Ends the last rank without a word, after as many steps as ``LIFE`` says."""

    steps = 0

    def forward(self, rows):
        Dying.steps += self.training
        last = int(os.environ.get("WORLD_SIZE", 1)) - 1 == RANK
        if last and Dying.steps > int(os.environ.get("LIFE", 10**9)):
            os._exit(9)
        return torch.nn.functional.dropout(super().forward(rows), 0.1, self.training)


def without_noise():
    """Nothing here is random or mixes rows, so slices of a batch must add up to the whole."""
    torch.manual_seed(0)
    encoder = CStarEncoder(front_end=torch.nn.Linear(64, 16), epochs=3, random_state=0)
    return FidelitySVC(encoder, class_weight={3: 4.0}).fit(X[:201], Y[:201]).encoder_


def images(seed):
    return FidelitySVC(CStarEncoder(input_shape=(8, 8), epochs=8, random_state=seed))


def refusal(call):
    try:
        call()
    except ValueError as error:
        return str(error)


def together(folder):
    trace = []

    def record(optimizer, *_):
        trace.append(fingerprint(*optimizer.param_groups[0]["params"]))

    with register_optimizer_step_post_hook(record):
        model = images(None).fit(X[:1200], Y[:1200])
    own = X[RANK::2], Y[RANK::2]
    return {
        "trace": trace,
        "model": model,
        "without noise": without_noise(),
        "other data": refusal(lambda: CStarEncoder(epochs=1).fit(own[0][:100], own[1][:100])),
        "other settings": refusal(lambda: CStarEncoder(epochs=1 + RANK).fit(X, Y)),
        "alone": CStarEncoder(epochs=1 + RANK, distributed=False).fit(*own),
        **peers(folder),
    }


def peers(folder):
    own, options = X[:, VIEWS[RANK]], {"num_circuits": 2, "epochs": 6, "random_state": 0}
    model = PeerClassifier(**options).fit(own[:1200], Y[:1200])
    save(model, folder / f"peer{RANK}")
    isolated = PeerClassifier(interaction=False, **options).fit(own[:1200], Y[:1200])
    known = np.flatnonzero(Y != RANK)[:100]
    return {
        "peer": model.predict_proba(own[1200:]),
        "peer loaded": load(folder / f"peer{RANK}").predict_proba(own[1200:]),
        "peer on Aer": model.predict_proba(own[1200:1203], runner=Runner(shots=20_000, seed=0)),
        "peer isolated": isolated.score(own[1200:], Y[1200:]),
        "peer classes": PeerClassifier(epochs=1).fit(own[known], Y[known]).classes_,
        "peer rows": refusal(lambda: model.predict(own[: 5 + RANK])),
        "peer swapped": refusal(
            lambda: load(folder / f"peer{1 - RANK}").predict(X[:5, VIEWS[1 - RANK]])
        ),
        "peer training": train_part([RANK, 2]),
    }


def train_part(peer):
    """Train a net of two circuits from fixed weights: all of it, or one peer's part."""
    torch.manual_seed(0)
    shape = {"num_qubits": 4, "num_layers": 2, "interaction": True, "activation": "normalize"}
    shape["num_classes"] = 10
    fronts = [torch.nn.Linear(len(view), 32) for view in VIEWS]
    net = whole = nn.CircuitClassifier(
        nn.Standardize([64]), fronts, num_circuits=2, views=VIEWS, **shape
    )
    data, options = [X[:64] / 16, np.stack([Y[:64]] * 2, 1)], {}
    if peer:
        scaling = nn.Standardize([len(VIEWS[RANK])])
        net = nn.CircuitClassifier(scaling, [fronts[RANK]], num_circuits=1, peer=peer, **shape)
        net.readout = whole.readout
        for part, full in zip(net.net.parameters(), whole.net.parameters(), strict=True):
            part.data = full.data[RANK : RANK + 1].clone()
        data = [data[0][:, VIEWS[RANK]], data[1][:, :1]]
        options = {"distributed": True, "shared": net.readout}
    history = nn.train(net, data, epochs=10, batch_size=64, **options)
    return history, [p.detach() for p in net.net.parameters()], net.readout.vectors().detach()


def resumable(folder):
    checkpoints.SECONDS_BETWEEN = 0
    torch.manual_seed(0)
    encoder = CStarEncoder(front_end=Dying(64, 8), epochs=12, checkpoint=folder / "checkpoints")
    encoder.fit(X[:900], Y[:900])
    return encoder.transform(X[:20]), encoder.loss_history_, Dying.steps


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = Path(sys.argv[2])
    (folder / f"{RANK}.pickle").write_bytes(pickle.dumps(globals()[sys.argv[1]](folder)))
