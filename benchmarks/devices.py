"""A trained image model on fake devices: accuracy, circuits, and the speed of emulation."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from qiskit.circuit.library import zz_feature_map
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer.primitives import SamplerV2
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from qc_cstar_qiskit import CircuitEncoder, EncoderKernel, FidelitySVC, Runner, load

from .common import IMAGE_SETS, Split, data_parser, load_images, timed


def every_circuit(model: FidelitySVC, data: Split) -> Iterator[str]:
    """500 test images at 1,024 shots, with every circuit run through IBM's Sampler."""
    X, y = data.X_test[:500], data.y_test[:500]
    exact = model.predict(X)
    yield f"exact: {np.mean(exact == y):.3f}"
    for device, method in product(("fake_boston", "fake_fez"), ("auto", "few")):
        runner = Runner(device, seed=0, method=method)
        yield f"one prediction: {model.plan(X[:1], runner)}"
        found = model.predict(X, runner=runner)
        yield f"{device}, {method}: {np.mean(found == y):.3f}, {np.sum(found == exact)} unchanged"


def shots_table(model: FidelitySVC, data: Split) -> Iterator[str]:
    """Accuracy on 2,000 test images, and the RMS error of their decision values, emulated."""
    X, y = data.X_test[:2000], data.y_test[:2000]
    exact = model.set_params(decision_function_shape="ovo").decision_function(X)
    yield f"exact: {model.score(X, y):.4f}"
    for device in "fake_boston", "fake_fez", "fake_manila":
        for method, shots in ("auto", 4), ("auto", 32), ("auto", 1024), ("few", 256), ("few", 1024):
            cells, options = [], {"shots": shots, "method": method, "seed": 0, "emulate": True}
            for mitigate in False, True:
                runner = partial(Runner, device, mitigate=mitigate, **options)
                error = np.sqrt(np.mean((model.decision_function(X, runner=runner()) - exact) ** 2))
                cells.append(f"{model.score(X, y, runner=runner()):.4f} | {error:.3f}")
            yield f"| {device} | {method} | {shots} | {' | '.join(cells)} |"


def wholly_from_shots(model: FidelitySVC, data: Split) -> Iterator[str]:
    """An SVM fitted to 200 rows and scored on 200, with every overlap from FakeBoston."""
    train, test = (data.X_train[:200], data.y_train[:200]), (data.X_test[:200], data.y_test[:200])
    svm = FidelitySVC(FrozenEstimator(model.encoder_))
    yield f"exact: {svm.fit(*train).score(*test):.3f}"
    for method, emulate in ("auto", False), ("overlap", True):
        runner = Runner("fake_boston", seed=0, method=method, emulate=emulate)
        score = svm.fit(*train, runner=runner).score(*test, runner=runner)
        plans = EncoderKernel(model.encoder_, runner).plan(train[0]), svm.plan(test[0], runner)
        yield f"{method=}, {emulate=}: {score:.3f}; {[(p.method, p.num_circuits) for p in plans]}"


def noisy_kernel(model: FidelitySVC, data: Split) -> Iterator[str]:
    """A 1,000 × 1,000 kernel of overlaps on FakeBoston, beside a slice of the stock kernel."""
    encoder, left, right = model.encoder_, data.X_test[:1000], data.X_test[1000:2000]
    exact = EncoderKernel(encoder).evaluate(left, right)
    for method in "overlap", "pauli", "few":
        for mitigate in False, True:
            runner = Runner("fake_boston", seed=0, method=method, mitigate=mitigate, emulate=True)
            seconds, found = timed(partial(EncoderKernel(encoder, runner).evaluate, left, right))
            error = np.sqrt(np.mean((found - exact) ** 2))
            yield f"{method}, {mitigate=}: {seconds:.1f} s, RMS error {error:.4f}"
    # The peer gets the same qubits, and the noise model cut down to them, which is its best case.
    simulator = runner.device.simulator(runner.device.place(encoder.num_qubits_))
    passes = generate_preset_pass_manager(2, target=simulator.target, seed_transpiler=0)
    fidelity = ComputeUncompute(SamplerV2.from_backend(simulator), pass_manager=passes)
    peer = FidelityQuantumKernel(feature_map=encoder.feature_map(), fidelity=fidelity)
    seconds, _ = timed(
        partial(peer.evaluate, encoder.angles(left[:25]), encoder.angles(right[:25]))
    )
    yield f"stock: {seconds:.1f} s for 25 × 25, so {seconds * 1600:,.0f} s"


def fixed_map(model: FidelitySVC, data: Split) -> Iterator[str]:
    """5-fold accuracy of zz_feature_map(4), its input scale tuned in each fold, and of ours."""
    scales = [{"scale": scale} for scale in (0.01, 0.03, 0.1, 0.3, 1)]
    scaling = FunctionTransformer(lambda X, scale: np.pi + scale * X)
    fixed = FidelitySVC(CircuitEncoder(zz_feature_map(4)))
    steps = make_pipeline(StandardScaler(), PCA(4), scaling, fixed)
    models = {
        "zz": GridSearchCV(steps, {"functiontransformer__kw_args": scales}, cv=3),
        "learned": FidelitySVC(random_state=0),
        "rbf": make_pipeline(StandardScaler(), SVC()),
    }
    for loader in load_iris, load_wine, load_breast_cancer:
        X, y = loader(return_X_y=True)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        scores = {name: cross_val_score(m, X, y, cv=folds).mean() for name, m in models.items()}
        yield f"{loader.__name__}: " + ", ".join(f"{name} {s:.3f}" for name, s in scores.items())
    for name in "zz", "learned":
        svm = (fixed if name == "zz" else models[name]).fit(X[:, :4], y)
        plan = EncoderKernel(svm.encoder_, Runner("fake_boston")).plan(X[:2, :4])
        yield f"{name}: {plan.two_qubit_gates} two-qubit gates in an overlap circuit"


def main() -> None:
    """Run the chosen benchmarks on one saved model."""
    functions = every_circuit, shots_table, wholly_from_shots, noisy_kernel, fixed_map
    cases = {case.__name__: case for case in functions}
    parser = data_parser(__doc__)
    parser.add_argument("--model", type=Path, required=True, help="from `accuracy --save`")
    parser.add_argument("--set", choices=IMAGE_SETS, default="fashion-mnist")
    parser.add_argument("--only", nargs="+", choices=list(cases), default=list(cases))
    args = parser.parse_args()
    for name in args.only:
        for line in cases[name](load(args.model), load_images(args.data, args.set)):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
