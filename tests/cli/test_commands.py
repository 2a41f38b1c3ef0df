import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import qasm2, qasm3, qpy
from qiskit.quantum_info import Statevector
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from typer.testing import CliRunner

from qc_cstar_qiskit import AmplitudeEncoder, FidelitySVC, load, save
from qc_cstar_qiskit.cli import _baselines, _export, _fit, app

from ..data.files import write_idx, write_ts
from ..runtime.stand_in import Server

FIXTURES = Path(__file__).parent.parent / "fixtures" / "v1"
QUICK = "--qubits 2 --epochs 25"
RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 3
ROWS = (RANDOM.normal(size=(60, 3)) + 9 * np.eye(3)[Y]).round(2)
TABLE = pd.DataFrame(
    {
        "id": RANDOM.permutation(60) + 100_000,
        "kind": np.array(["=1+1", "Émeu; big", "-1"])[Y],
        "size": np.where(np.arange(60) % 11, ROWS[:, 0], np.nan),
        "mass": ROWS[:, 1],
        "town": np.array(["Oslo", "Lima", "None"])[Y],
        "tame": RANDOM.random(60) < 0.5,
        "seen": pd.date_range("2020", periods=60, freq="9D").strftime("%d/%m/%Y"),
    }
)
WRITTEN = TABLE["kind"].replace("=1+1", "'=1+1").tolist()


def run(command, code=0):
    result = CliRunner().invoke(app, shlex.split(command))
    assert result.exit_code == code, result.output
    return result


def predict(arguments):
    table = pd.read_csv(io.StringIO(run(f"predict {arguments}").stdout), dtype=str)
    assert list(table) == ["prediction"]
    return table["prediction"].tolist()


def assert_refused(command, message):
    result = run(command, 1)
    assert not result.stdout
    assert re.fullmatch(f"Error: .*{message}.*\n", result.stderr)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    TABLE.to_csv(folder / "table.csv", index=False)
    return folder, run(f"fit {folder}/table.csv --target Kind -o {folder}/model {QUICK}")


@pytest.fixture(autouse=True)
def folder(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for file in fitted[0].iterdir():
        Path(file.name).write_bytes(file.read_bytes())


def test_the_report(fitted):
    report, notes = fitted[1].stdout, fitted[1].stderr
    assert "60 rows, 3 classes; 3 number column(s); text in 'town'; date in 'seen'" in report
    assert "Held-out accuracy: 1.000 (12 rows)" in report
    assert "Two-qubit gates: 3 per state on 2 qubits" in report
    assert "trained on all 60 rows" in report
    assert "'id' is left out" in notes


def test_predictions_are_as_typed_and_formulas_stay_text():
    assert predict("model table.csv") == WRITTEN
    assert not run("predict model table.csv -o out.csv").stdout
    lines = Path("out.csv").read_text(encoding="utf-8").splitlines()
    assert lines[:4] == ["prediction", "'=1+1", '"Émeu; big"', "-1"]


def test_columns_are_matched_by_name_or_else_by_position():
    other = TABLE.drop(columns=["kind", "id"]).iloc[:, ::-1].rename(columns=str.upper)
    other.assign(extra=1).to_csv("other.csv", sep=";", decimal=",", index=False)
    TABLE.to_csv("bare.csv", header=False, index=False)
    TABLE.drop(columns="kind").to_csv("less.csv", header=False, index=False)
    TABLE[1:2].to_csv("one.csv", index=False)
    TABLE[1:2].to_csv("lone.csv", index=False, header=False)
    for name in ("other", "bare", "less"):
        assert predict(f"model {name}.csv") == WRITTEN
    assert predict("model one.csv") == predict("model lone.csv") == WRITTEN[1:2]


def test_the_loaded_model_takes_what_pandas_reads():
    model = load("model")
    assert type(model) is FidelitySVC
    assert model.score(pd.read_csv("table.csv"), TABLE["kind"]) == 1


@pytest.mark.parametrize("form", ["qasm3", "qasm2", "qpy"])
def test_exported_circuits_prepare_the_states_of_what_pandas_reads(form):
    run(f"export model table.csv --format {form} --limit 12 -o new/circuits")
    files = sorted(Path("new/circuits").iterdir())
    states = load("model").encoder_.transform(pd.read_csv("table.csv")[:12])
    reader = {"qasm3": qasm3.load, "qasm2": qasm2.load}.get(
        form, lambda file: qpy.load(io.BytesIO(file.read_bytes()))[0]
    )
    for file, state in zip(files, states, strict=True):
        assert abs(np.vdot(Statevector(reader(file)).data, state)) ** 2 > 1 - 1e-9


def test_a_table_without_a_header_and_with_a_class_of_one_row():
    frame = pd.DataFrame(np.c_[TABLE["id"], ROWS]).astype(object)
    frame.insert(1, "kind", [*np.array(["01", "02", "03"])[Y[:-1]], "07"])
    frame.iloc[5, 2] = "?"
    frame.to_csv("bare.data", header=False, index=False)
    frame.drop(columns="kind").to_csv("less.data", header=False, index=False)
    assert "one row each" in run(f"fit bare.data --target 1 -o bare {QUICK}").stderr
    found = predict("bare bare.data")
    assert found[:-1] == frame["kind"].tolist()[:-1]
    assert predict("bare less.data") == found
    for name in ("bare.data", "less.data"):
        assert load("bare").predict(pd.read_csv(name, header=None)).tolist() == list(
            map(int, found)
        )


def test_a_file_without_names_is_never_matched_to_the_wrong_positions():
    np.save("y.npy", Y)
    for name, rows in {"x": ROWS, "xy": np.c_[Y, ROWS], "wide": np.c_[Y, Y, ROWS[:, ::-1]]}.items():
        np.savetxt(f"{name}.csv", rows, delimiter=",", fmt="%g")
    run(f"fit x.csv --labels y.npy -o m {QUICK} --holdout 0")
    assert_refused("predict m xy.csv", "4 columns, and the model takes 3")
    assert predict("m xy.csv --drop 0") == list(map(str, Y))
    assert_refused("fit xy.csv --target 0 --test wide.csv -o m", "5 columns")
    TABLE.to_csv("bare.csv", header=False, index=False)
    assert predict("model bare.csv --drop 0 -o -") == WRITTEN
    TABLE.assign(mass="gone").to_csv("bare.csv", header=False, index=False)
    assert predict("model bare.csv --missing gone")[1] in WRITTEN


def test_a_wrong_option_is_one_line():
    assert run("predict model", 2).stderr == "Error: Missing argument 'data'.\n"


def test_a_header_of_numbers_is_known_from_the_model():
    frame = pd.DataFrame(ROWS, columns=["2021", "2019", "2020"])
    frame.assign(kind=Y).to_csv("train.csv", index=False)
    frame.iloc[:, ::-1].to_csv("new.csv", index=False)
    run(f"fit train.csv --target kind -o m {QUICK} --holdout 0")
    assert predict("m new.csv") == list(map(str, Y))


def test_reading_options_are_kept_in_the_model():
    TABLE.assign(size=TABLE["size"].fillna(-999), seen="01/02/2020").to_csv("t.csv", index=False)
    run("fit t.csv --target kind -o m --missing -999 --day-first --holdout 0 --epochs 1")
    encoder = load("m").encoder_
    expected = encoder.transform(TABLE.assign(seen="2020-02-01"))
    np.testing.assert_array_equal(encoder.transform(pd.read_csv("t.csv")), expected)


@pytest.mark.parametrize(
    "source", ["rows.npy --target -1", "rows.npz", "idx", "a.ts", "s.npz --series"]
)
def test_each_command_on_each_kind_of_data(source):
    images = (RANDOM.random((60, 6, 6)) * 20 + 100 * Y[:, None, None]).astype("u1")
    np.save("rows.npy", np.c_[ROWS, Y])
    np.savez("rows.npz", X=ROWS, y=Y)
    np.savez("s.npz", X=images, y=Y)
    write_idx(Path("idx"), "train", images[::-1], Y[::-1])
    write_idx(Path("idx"), "t10k", images, Y)
    write_ts(Path("a.ts"), [x[:2, : 4 + i % 2] for i, x in enumerate(images)], list(map(str, Y)))
    report = run(f"fit {source} -o m {QUICK} --no-refit").stdout
    assert f"accuracy: 1.000 ({60 if source == 'idx' else 12} rows)" in report
    assert "baseline: 1.000" in report
    name = source.split()[0]
    assert predict(f"m {name}") == list(map(str, Y))
    run(f"export m {name} -o . --limit 2 --format qasm2")
    assert f"gates: {qasm2.load('row-1.qasm').num_nonlocal_gates()} per" in report


def test_the_figures_on_a_test_file_are_those_of_scikit_learn():
    frame = pd.DataFrame(RANDOM.normal(size=(160, 2)) * [1, 99], columns=["a", "b"])
    frame["y"] = frame["a"] + RANDOM.normal(size=160) > 0
    frame["c"] = RANDOM.choice(list("pqrs"), 160)
    frame = frame[["a", "b", "c", "y"]]
    train, test = frame[:60], frame[60:]
    train.to_csv("train.csv", index=False)
    test.iloc[:, ::-1].to_csv("test.csv", index=False)
    report = run(f"fit train.csv --target -1 --test test.csv -o m {QUICK}").stdout
    columns = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["c"]))
    svm = make_pipeline(columns, SVC()).fit(train, train["y"])
    assert f"baseline: {svm.score(test, test['y']):.3f} (RBF SVM)" in report
    assert f"accuracy: {load('m').score(test, test['y']):.3f} (100 rows" in report


def test_big_data_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(_fit, "MAX_REFIT", 50)
    monkeypatch.setattr(_fit, "MAX_HELD_OUT", 6)
    monkeypatch.setattr(_baselines, "_MAX_ROWS", 20)
    report = run("fit table.csv --target kind -o m --epochs 1").stdout
    assert re.search(r"trained on 2\d of the rows", report)
    assert "trained on the 54 rows not held out" in report


def test_models_without_learned_columns():
    rows = RANDOM.normal(size=(9, 36))
    pd.DataFrame(np.c_[Y[:9], rows]).to_csv("rows.csv", header=False, index=False)
    for name in ("svc-images", "classifier"):
        old = FIXTURES / f"{name}.safetensors"
        assert predict(f"{old} rows.csv --drop 0") == load(old).predict(rows).tolist()
        assert_refused(f"predict {old} rows.csv", "37 columns.*--drop")
    encoder = FIXTURES / "amplitude.safetensors"
    assert_refused(f"predict {encoder} rows.csv", "no classes")
    run(f"export {encoder} rows.csv --drop 0 --limit 1 -o out")
    named = TABLE[["mass", "id"]]
    save(model := FidelitySVC(AmplitudeEncoder()).fit(named, Y), "named")
    assert predict("named table.csv") == list(map(str, model.predict(named)))


def test_shots_and_plans(circuits_run):
    assert "no circuits run" in run("predict model table.csv --dry-run").stdout
    plan = run("predict model table.csv --shots 100 --dry-run -o out.csv").stdout
    assert plan.startswith("540 circuits on aer (method: pauli), 54,000 executions")
    assert not circuits_run
    assert not Path("out.csv").exists()
    assert predict("model table.csv --backend aer --seed 0") == WRITTEN
    assert len(circuits_run) == 540


def test_a_real_device_has_a_budget_and_is_paid_once(tmp_path, monkeypatch):
    server = Server(tmp_path / "server")
    monkeypatch.setattr("qc_cstar_qiskit.runtime.devices._find", lambda *_: server.backend())
    TABLE[:2].to_csv("two.csv", index=False)
    arguments = "model two.csv --backend ibm_stand_in --shots 200"
    assert "over the budget" in run(f"predict {arguments} --max-seconds 1 --dry-run").stdout
    assert re.search(
        r"pass --max-seconds \d", run(f"predict {arguments} --max-seconds 1", 1).stderr
    )
    assert_refused(f"predict {arguments} -o nowhere/out.csv", "Change --output")
    assert not server.jobs()
    assert predict(arguments) == predict(arguments) == WRITTEN[:2]
    assert len(server.jobs()) == 1


@pytest.mark.usefixtures("no_training")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target kind -o m", "absent.csv: No such file"),
        ("fit table.csv -o m", "--target: one of 'id', 'kind'"),
        ("fit table.csv --target mass -o model", "not a quantity"),
        ("fit table.csv --target kind -o link.csv", "is an input"),
        ("fit table.csv --target kind -o nowhere/m", "Change --output"),
        ("fit dirty.csv --target kind -o model", "'heavy' in line 9"),
        ("fit table.csv --target kind --test dirty.csv -o model", "'heavy' in line 9"),
        ("fit table.csv --target kind --test link.csv -o m", "are the training rows"),
        ("predict model table.csv --emulate", "--emulate needs --backend"),
        ("predict table.csv table.csv", "not a qc-cstar-qiskit model"),
        ("predict model table.csv -o model", "is an input"),
        ("predict model table.csv --drop town", "named 'town'"),
        ("predict model table.csv --backend boston", "backend must be"),
        ("export model dirty.csv -o out", "'heavy' in line 9"),
        ("export model table.csv -o table.csv", "is a file"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(command, message):
    Path("link.csv").symlink_to("table.csv")
    dirty = TABLE.astype(object)
    dirty.loc[7, "mass"] = "heavy"
    dirty.to_csv("dirty.csv", index=False)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert_refused(command, message)
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_an_export_is_whole_and_never_mixes_with_another(monkeypatch):
    run("export model table.csv -o out --limit 1")
    assert_refused("export model table.csv -o out", "earlier export")
    contents = iter([b"first"])
    monkeypatch.setattr(_export, "_dumps", lambda *_: next(contents))
    run("export model table.csv -o broken", 1)
    assert sorted(file.name for file in Path().iterdir()) == ["model", "out", "table.csv"]
