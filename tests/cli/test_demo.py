import re
import subprocess
import sys

from matplotlib.image import imread
from qiskit import qasm3
from typer.testing import CliRunner

import qc_cstar_qiskit
from qc_cstar_qiskit.cli import app


def test_importing_and_help_load_neither_torch_nor_qiskit():
    script = (
        "import sys; from qc_cstar_qiskit.cli import app\n"
        "app(['--help'], standalone_mode=False)\n"
        "sys.exit(bool({'torch', 'qiskit', 'sklearn', 'pandas', 'numpy'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "demo" in done.stdout


def test_every_public_name_resolves():
    for name in qc_cstar_qiskit.__all__:
        assert getattr(qc_cstar_qiskit, name).__name__.endswith(name)
    assert not hasattr(qc_cstar_qiskit, "missing")


def test_demo(tmp_path):
    result = CliRunner().invoke(app, ["demo", "-o", str(tmp_path / "new")])
    assert result.exit_code == 0, result.output
    accuracies = re.findall(r"ccuracy.*: (\S+)", result.stdout)
    assert len(accuracies) == 3
    assert min(map(float, accuracies)) > 0.95
    circuit = qasm3.load(tmp_path / "new" / "circuit.qasm")
    assert f"Two-qubit gates: {circuit.num_nonlocal_gates()} " in result.stdout
    assert imread(tmp_path / "new" / "kernel.png").std() > 0.1


def test_an_output_that_is_a_file_is_one_clear_line(tmp_path):
    (tmp_path / "file").write_text("kept")
    result = CliRunner().invoke(app, ["demo", "-o", str(tmp_path / "file")])
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "--output" in result.stderr
