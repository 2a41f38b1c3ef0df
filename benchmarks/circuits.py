"""A trained image model as circuits: their gates on devices, their states, and shots on Aer."""

from functools import partial
from pathlib import Path

import numpy as np
from qiskit import transpile
from qiskit.quantum_info import Statevector
from qiskit_ibm_runtime.fake_provider import FakeBoston, FakeFez

from qc_cstar_qiskit import Runner, load
from qc_cstar_qiskit.circuits.measurements import overlap_template

from .common import IMAGE_SETS, data_parser, load_images, timed


def main() -> None:
    """Print the figures for one saved model."""
    parser = data_parser(__doc__)
    parser.add_argument("--model", type=Path, required=True, help="from `accuracy --save`")
    parser.add_argument("--set", choices=IMAGE_SETS, default="fashion-mnist")
    parser.add_argument("--rows", type=int, default=500, help="how many test images")
    args = parser.parse_args()
    model, data = load(args.model), load_images(args.data, args.set)
    encoder, X, y = model.encoder_, data.X_test[: args.rows], data.y_test[: args.rows]

    kernel_circuit = overlap_template(encoder.feature_map())
    for device in FakeBoston(), FakeFez():
        gates = transpile(kernel_circuit, device, seed_transpiler=0).count_ops().get("cz", 0)
        print(f"two-qubit gates in the kernel circuit on {device.name}: {gates}")

    compiled = transpile(encoder.to_circuits(X), basis_gates=["rz", "sx", "x", "cz"])
    overlaps = np.vecdot([Statevector(circuit).data for circuit in compiled], encoder.transform(X))
    print(
        f"worst infidelity of {len(X)} transpiled circuits: {1 - np.abs(overlaps).min() ** 2:.0e}"
    )

    exact = model.predict(X)
    seconds, sampled = timed(partial(model.predict, X, runner=Runner("aer", seed=0)))
    print(f"{len(model.support_):,} support vectors; exact accuracy {np.mean(exact == y):.3f}")
    print(
        f"from 1,024 shots on Aer: accuracy {np.mean(sampled == y):.3f}, "
        f"{np.sum(sampled == exact)} of {len(X)} predictions unchanged, {seconds:.0f} s"
    )


if __name__ == "__main__":
    main()
