import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from qc_cstar_qiskit import (
    AmplitudeEncoder,
    CStarClassifier,
    CStarEncoder,
    EncoderKernel,
    FidelitySVC,
    load,
    save,
)
from qc_cstar_qiskit.estimators.columns import MAX_CATEGORIES, encode_columns, learn_columns

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "Body mass": np.where(np.arange(60) % 6, RANDOM.normal(size=60), np.nan),
        "colour": np.resize(["red", "green", "blue"], 60),
        "count": RANDOM.integers(9, size=60),
    }
)
Y = FRAME["colour"] == "red"


def encode(fitted, given=None):
    fitted, given = (pd.DataFrame({"c": cells}) for cells in (fitted, given or fitted))
    return encode_columns(given, learn_columns(fitted))


def test_features_are_those_of_scikit_learns_transformers():
    expected = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), ["Body mass"]),
        (OneHotEncoder(sparse_output=False), ["colour"]),
        remainder="passthrough",
    ).fit_transform(FRAME)
    columns = json.loads(json.dumps(learn_columns(FRAME), allow_nan=False))
    np.testing.assert_array_equal(encode_columns(FRAME, columns), expected)


@pytest.mark.parametrize(
    "model",
    [
        FidelitySVC(CStarEncoder(2, epochs=30, random_state=0)),
        CStarClassifier(random_state=0, epochs=30),
    ],
)
def test_a_loaded_model_matches_columns_by_name(model, tmp_path):
    save(model.fit(FRAME, Y), tmp_path / "model")
    model = load(tmp_path / "model")
    other = FRAME.assign(colour=" " + FRAME["colour"].str.upper(), label=Y).iloc[:, ::-1]
    other = other.rename(columns={"Body mass": "BODY_MASS "})
    np.testing.assert_array_equal(model.predict(other), Y)
    assert (model.n_features_in_, model.input_shape_) == (3, (6,))
    with pytest.raises(ValueError, match="column named 'count', and the data has none"):
        model.predict(FRAME.drop(columns="count"))
    with pytest.raises(ValueError, match="must be a DataFrame"):
        model.predict(np.ones((2, 6)))


def test_a_kernel_takes_frames_and_their_rows():
    kernel = EncoderKernel(CStarEncoder(2, epochs=1).fit(FRAME, Y))
    np.testing.assert_allclose(
        kernel.evaluate(FRAME.iloc[1], FRAME), kernel.evaluate(FRAME)[[1]], atol=1e-5
    )


def test_a_frame_of_numbers_gives_the_model_of_its_array(iris):
    X, y = iris
    frame = pd.DataFrame(X).assign(flag=y == 1, year=np.arange(150)).rename(columns=str)
    array, encoder = frame.to_numpy(float).copy("C"), CStarEncoder(2, epochs=2, random_state=0)
    expected = encoder.fit(frame, y).transform(frame)
    np.testing.assert_array_equal(encoder.fit(array, y).transform(array), expected)
    assert not hasattr(encoder, "columns_")
    array[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 3"):
        encoder.fit(array, y)


def test_an_encoder_that_learns_nothing_refuses_text():
    with pytest.raises(ValueError, match="column 'colour' holds text"):
        AmplitudeEncoder().fit(FRAME)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-2,25", "1.000,5"], [1.5, -2.25, 1000.5]),
        (["1,234.5", "(3)", "4-", "−5", "1 000"], [1234.5, -3, -4, -5, 1000]),
        (["$1.50", "-$2", "3"], [1.5, -2, 3]),
        (["1 kg", "2.5kg"], [1, 2.5]),
        (["TRUE", "false", True], [1, 0, 1]),
        (["1", "?", "5", "2"], [1, 2, 5, 2]),
        (pd.array([1, None, 5], dtype="Int64"), [1, 3, 5]),
        (pd.to_timedelta([1, 2], "min"), [60, 120]),
    ],
)
def test_spellings_of_numbers(cells, expected):
    assert (
        encode_columns(f := pd.DataFrame({"c": cells}), learn_columns(f))[:, 0].tolist() == expected
    )


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%FT01:00+01"]
)
def test_spellings_of_dates(form):
    days = np.array([18_263, 18_290, 19_000])
    moments = pd.to_datetime(days, unit="D")
    found = encode(list(moments.strftime(form)))
    week, year = 2 * np.pi * days / 7, 2 * np.pi * days / 365.2425
    expected = np.transpose([days, np.cos(week), np.sin(week), np.cos(year), np.sin(year)])
    np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_allclose(encode(list(moments)), expected, atol=1e-9)


def test_the_order_of_day_and_month_is_remembered():
    assert encode(["13/01/1970", "01/01/1970"], ["01/02/1970"])[0, 0] == 31
    assert encode(["01/13/1970", "01/01/1970"], ["01/02/1970"])[0, 0] == 1


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (["01/02/2024", "03/04/2024"], None, "--day-first"),
        (["13/02/2024", "02/13/2024"], None, "one way"),
        (["2024-02-01", "2024-02-30"], None, "'2024-02-30' in row 1"),
        (["1,234", "5,678"], None, "--decimal"),
        (["1", "2", "3", "about 4"], None, "'about 4' in row 3"),
        (["1 kg", "2 kg"], ["3 g"], "numbers kg, but also '3 g'"),
        ([1, 2], ["red"], "holds numbers, but also 'red'"),
        ([1j, 2], None, "Complex"),
    ],
)
def test_doubtful_cells_are_refused(fitted, given, message):
    with pytest.raises(ValueError, match=message):
        encode(fitted, given)


def test_categories_are_the_same_however_pandas_typed_them():
    fitted = ["01", "2", "5more", "true", "None"] * 2
    for text, slot in [("01", 1), ("2", 2), ("true", 4), ("None", 0)]:
        for rest in ("", "\nNA,0"):
            given = pd.read_csv(io.StringIO(f"c,d\n{text},0{rest}"))["c"].tolist()
            assert encode(fitted, given)[0].tolist() == np.eye(5)[slot].tolist()


def test_new_values_and_gaps_are_neutral_and_warned_of():
    with pytest.warns(UserWarning, match="not seen at fit, such as 'c' in row 0"):
        assert encode(["a", "a", "a", "b"], ["c"]).tolist() == [[0.75, 0.25]]
    with pytest.warns(UserWarning, match="no missing cells at fit"):
        assert encode([1, 2, 9], [None]).tolist() == [[2]]


def test_the_width_is_bounded_and_names_are_left_out():
    frame = pd.DataFrame({"town": [f"t{i % 500}" for i in range(2000)]})
    frame["name"] = [f"n{i}" for i in range(2000)]
    with pytest.warns(UserWarning, match="'name' is left out"):
        columns = learn_columns(frame)
    assert encode_columns(frame[["town"]], columns).shape == (2000, MAX_CATEGORIES)


def test_a_column_is_not_taken_for_another_of_a_like_name():
    frame = pd.DataFrame({"x": [1, 2], "X": [3, 4]})
    columns = learn_columns(frame)
    assert encode_columns(frame[["X", "x"]], columns).tolist() == [[1, 3], [2, 4]]
    with pytest.raises(ValueError, match="named 'X'"):
        encode_columns(frame[["x"]], columns)


def test_merged_spellings_are_reported():
    frame = pd.DataFrame({"gene": ["AA", "Aa", "bb"] * 4})
    with pytest.warns(UserWarning, match="'gene' has 'AA', 'Aa', read as one category"):
        assert learn_columns(frame)[0]["categories"] == ["aa", "bb"]
