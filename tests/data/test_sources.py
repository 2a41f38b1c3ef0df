from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pytest

from qc_cstar_qiskit.data import load_data

from .files import write_idx, write_ts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IMAGES, LABELS = np.arange(120).reshape(6, 5, 4), np.arange(6) % 3
ROWS = IMAGES[:, 0] / 2


@pytest.fixture(autouse=True)
def openml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sklearn.datasets.fetch_openml", mock := Mock(side_effect=URLError("off")))
    return mock


def assert_reads(expected, *arguments, **options):
    for found, wanted in zip(load_data(*arguments, **options), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_arrays(tmp_path):
    np.save("joined.npy", np.c_[LABELS, ROWS])
    np.save("x.npy", IMAGES)
    np.save("y.npy", LABELS[:, None])
    np.savez("plain.npz", X=ROWS, y=LABELS)
    np.savez("odd.npz", spectra=ROWS, kind=LABELS)
    np.savez("keras.npz", x_test=IMAGES[:2], y_test=LABELS[:2], x_train=IMAGES, y_train=LABELS)
    (tmp_path / "y.txt").write_text("label\n" + "\n".join(map(str, LABELS)))
    assert_reads((ROWS, LABELS), "joined.npy", 0)
    assert_reads((IMAGES, None), "x.npy")
    assert_reads((IMAGES, LABELS), "x.npy", labels="y.npy")
    assert_reads((IMAGES, LABELS), "x.npy", labels="y.txt")
    assert_reads((ROWS, LABELS), "plain.npz")
    assert_reads((ROWS, LABELS), "odd.npz", "kind")
    assert_reads((IMAGES, LABELS), "keras.npz")
    assert_reads((IMAGES[:2], LABELS[:2]), "keras.npz", part="test")
    assert_reads((IMAGES[:2], LABELS[:2]), "keras.npz", features="x_test")


def test_samples_get_the_labels_of_their_own_part():
    np.savez("parts.npz", X=ROWS, y=LABELS, x_val=ROWS, y_val=2 - LABELS, testX=ROWS)
    assert_reads((ROWS, 2 - LABELS), "parts.npz", features="x_val")
    assert_reads((ROWS, None), "parts.npz", part="test")
    with pytest.raises(ValueError, match="'y_val' is not the labels of 'X'"):
        load_data("parts.npz", "y_val")


def test_labels_in_arrays_and_in_their_own_file_are_read_like_a_tables(tmp_path):
    np.save("x.npy", np.c_[ROWS, [0, 1, np.nan, 0, 1, 1]].astype(">f2"))
    np.save("y.npy", np.strings.encode(["é", "b", "", "É ", "é", "b"]))
    (tmp_path / "y.txt").write_text("0\n1\nNA\n0\n1\n1\n")
    (tmp_path / "gap.txt").write_text("label\n0\n1\n\n0\n1\n1\n")
    kept, options = np.delete(ROWS, 2, axis=0), {"drop": -1, "unlabelled": "drop"}
    assert_reads((kept, [0, 1, 0, 1, 1]), "x.npy", -1, unlabelled="drop")
    assert_reads((kept, [0, 1, 0, 1, 1]), "x.npy", labels="y.txt", **options)
    assert_reads((kept, list("ébééb")), "x.npy", labels="y.npy", **options)
    assert load_data("x.npy")[0].dtype == np.float32
    with pytest.raises(ValueError, match="first in row 2"):
        load_data("x.npy", -1)
    with pytest.raises(ValueError, match="one label for each of 6"):
        load_data("x.npy", labels="gap.txt")


@pytest.mark.parametrize(
    ("source", "option"),
    [
        ("x.npy", {"missing": "-999"}),
        ("x.npz", {"part": "test"}),
        ("x.ts", {"drop": 0}),
        (".", {"target": 0}),
        ("mnist", {"header": False}),
        ("x.csv", {"part": "test"}),
    ],
)
def test_an_option_is_never_ignored(tmp_path, source, option):
    np.savez("x.npz", X=ROWS)
    (tmp_path / "x.csv").touch()
    with pytest.raises(ValueError, match=f"--{min(option)}"):
        load_data(source, **option)


def test_bad_arrays(tmp_path):
    np.save("pickled.npy", np.array([[{}]]))
    np.savez("odd.npz", a=ROWS, b=LABELS)
    np.save("none.npy", ROWS[:0])
    np.savez("short.npz", X=ROWS, y=LABELS[1:])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "odd.npz").read_bytes()[:99])
    (tmp_path / "empty.npy").touch()
    for name, message in {
        "pickled.npy": "never loaded",
        "none.npy": "must hold numbers",
        "odd.npz": "--features: one of 'a', 'b'",
        "short.npz": "one label for each of 6",
        "cut.npz": "truncated",
        "empty.npy": "empty",
        "book.xlsx": "as CSV",
    }.items():
        with pytest.raises(ValueError, match=f"{name}: .*{message}"):
            load_data(name)


def test_idx_folders_by_path_and_by_name(tmp_path, openml):
    write_idx(tmp_path / "kmnist", "train", IMAGES, LABELS)
    write_idx(tmp_path / "kmnist", "t10k", IMAGES[:2], LABELS[:2], packed=False)
    assert_reads((IMAGES, LABELS), tmp_path / "kmnist")
    assert_reads((IMAGES[:2], LABELS[:2]), "KMNIST", folder=tmp_path, part="test")
    for file in (tmp_path / "kmnist").glob("*images*"):
        file.write_bytes(file.read_bytes()[:-9])
    for part in ("train", "test"):
        with pytest.raises(ValueError, match="truncated"):
            load_data("kmnist", part=part)
    with pytest.raises(ValueError, match="no IDX file"):
        load_data("mnist", folder=tmp_path)
    openml.assert_not_called()


def test_a_name_is_fetched_from_openml(openml):
    with pytest.raises(OSError, match="Download its IDX files"):
        load_data("mnist")
    rows = np.arange(70_000) % 7
    openml.side_effect = [(np.broadcast_to(rows[:, None], (70_000, 784)), rows.astype(str))]
    X, y = load_data("fashion_mnist", part="test")
    assert openml.call_args.args == ("Fashion-MNIST",)
    assert X.shape == (10_000, 28, 28)
    assert X[:, 3, 3].tolist() == y.tolist() == rows[60_000:].tolist()


def test_series_keep_their_lengths_and_the_case_of_their_labels(tmp_path):
    assert_reads((IMAGES, None), write_ts(tmp_path / "a.TS", IMAGES))
    cases = [[[1, "?", 3, "?"], [4, 5, 6, "NaN"]], [[7, 8], [9, 0]]]
    with pytest.warns(UserWarning, match="1 missing value"):
        X, y = load_data(write_ts(tmp_path / "b.ts", cases, ["Walk", "RUN"]))
    assert [case.tolist() for case in X] == [[[1, 2, 3], [4, 5, 6]], cases[1]]
    assert y.tolist() == ["Walk", "RUN"]


@pytest.mark.parametrize(
    ("cases", "labels", "message"),
    [
        ([[[1, 2], [3]]], ["a"], "differ in length"),
        ([[[1, "x"]]], ["a"], "not a valid .ts file"),
        ([[[1]], [[2]]], ["a", "A"], "letter case"),
        ([[["?"]]], ["a"], "no values"),
    ],
)
def test_bad_series(tmp_path, cases, labels, message):
    with pytest.raises(ValueError, match=message):
        load_data(write_ts(tmp_path / "bad.ts", cases, labels))
