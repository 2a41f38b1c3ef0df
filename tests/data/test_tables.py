import csv
import io

import numpy as np
import pandas as pd
import pytest

from qc_cstar_qiskit.data import load_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = "size,town,mass,kind\n" + "".join(
    f"{i * 7 % 11}.25,{('Oslo', 'San José')[i % 2]},{1000 + i * i},{'ab'[i % 3 == 0]}\n"
    for i in range(12)
)
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, target="kind", **options):
        path = tmp_path / "my [data].CSV"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_data(path, target, **options)

    return read


def quoted(text):
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(csv.reader(text.splitlines()))
    return out.getvalue()


SAME = {
    "clean": (CLEAN, {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "thousands": (CLEAN.replace(",", ";").replace(";1", ";1,"), {}),
    "mark and line ends": ("\ufeff" + CLEAN.replace("\n", "\r\n", 5).replace("a\n", "a\r"), {}),
    "quotes": (quoted(CLEAN), {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "blank rows": ("\n" + CLEAN.replace("b\n", "b\n  \n,,,\n"), {}),
    "title": ("Sizes, by town\n\n" + CLEAN, {}),
    "padded title": ("Report,,,\nYear:,2024,,\n" + CLEAN, {}),
    "sep line": ("sep=,\n" + CLEAN, {}),
    "groups": ("in,in,in,out\n" + CLEAN, {}),
    "units": (f"{HEADER}\ncm,,g,\n{BODY}", {"units": True}),
    "last separator": (CLEAN.replace("\n", ",\n"), {"target": -1}),
    "label case": (CLEAN.replace(",a\n", ",A \n", 1), {"target": "KIND"}),
    "index": (pd.read_csv(io.StringIO(CLEAN)).to_csv(), {}),
    "row names": (pd.read_csv(io.StringIO(CLEAN)).to_csv(index_label=False), {}),
    "encoding": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "footer": (CLEAN + "Total,,9,\nSource: us\n", {"footer": 2}),
    "skip": ("1,2\n3\n" + CLEAN, {"skip": 2}),
    "unlabelled": (CLEAN + "1,Oslo,2,NA\n", {"unlabelled": "drop"}),
}


@pytest.mark.parametrize(("content", "options"), SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_as_pandas_reads_the_clean_one(read, content, options):
    X, y = read(content, **options)
    expected = pd.read_csv(io.StringIO(CLEAN))
    assert y.tolist() == expected.pop("kind").tolist()
    pd.testing.assert_frame_equal(X, expected, check_dtype=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (f"{HEADER}\n-,Lima,-,c\n{BODY}", "Line 2 may be units.*--no-units"),
        (CLEAN.replace("town", "kind"), "'kind' twice"),
        (HEADER, "header, but no rows"),
        (CLEAN + "1,Oslo\n", "Line 14 has 2 cell.*--footer"),
        (CLEAN + "1,Oslo,2,a,3\n", "Line 14 has 5 cell"),
        (CLEAN + '1,"Oslo,2,a\n1,Oslo,2,a\n', "Line 14 has a stray or unclosed quote"),
        (CLEAN + "Total,,9,\n", "totals.*--footer 1"),
        (CLEAN + "1,Oslo,2,\n", "line 14.*--unlabelled"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (BODY, "position from 0 to 3"),
        (CLEAN.replace("kind", "sort"), "one of 'size', 'town', 'mass', 'sort'"),
        ("x;kind\n1.234;a\n2.345;b\n", "'1.234'.*--decimal"),
        ('x,kind\n"1,234",a\n"2,345",b\n', "'1,234'.*--decimal"),
        ("id,2019,2020,sort\n" + "1,2,3,a\n" * 4, "--header or --no-header"),
        ("unknown,a\n" + "1,a\n2,b\n" * 3, "--header or --no-header"),
        ("1 2 a\n3 4 b\n", "--sep space"),
    ],
)
def test_a_damaged_or_ambiguous_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "names", "first"),
    [
        (BODY, {}, [0, 1, 2], [0.25, "Oslo", 1000]),
        ("1,5;2,5;a\n3,5;4,5;b\n" * 2, {}, [0, 1], [1.5, 2.5]),
        ("?,2,c\n" + "3,4,a\n5,6,b\n" * 2, {}, [0, 1], [None, 2]),
        ("x,s,p\nb,y,e\n" * 3, {}, [0, 1], ["x", "s"]),
        ("cap,ring,class\n" + "x,s,p\nb,y,e\n" * 3, {}, ["cap", "ring"], ["x", "s"]),
        ("0,1,2,3\n" + "5,6,7,1\n" * 3, {}, ["0", "1", "2"], [5, 6, 7]),
        ("400,402,sort\n" + "1,2,a\n" * 3, {"target": "sort"}, ["400", "402"], [1, 2]),
        ("x,y\n-,c\n1,a\n2,b\n", {"units": False}, ["x"], [None]),
        ("x,x,y\n1,2,a\n", {}, ["x", "x.1"], [1, 2]),
        (" 1  2\ta\n3 4 b \n", {"sep": "space"}, [0, 1], [1, 2]),
        ("x;y\n1.234;a\n", {"decimal": ","}, ["x"], [1234]),
        ("#1 fan,2,a\nbob,3,b\nbob,3,a\n", {}, [0, 1], ["#1 fan", 2]),
    ],
)
def test_the_first_row_of_data_is_found(read, content, options, names, first):
    X, _ = read(content, **{"target": -1, **options})
    assert list(X) == names
    assert [None if cell != cell else cell for cell in X.iloc[0]] == first


def test_ids_are_left_out_with_a_warning_and_measurements_are_not(read):
    numbers = np.random.default_rng(0).permutation(30)
    frame = pd.DataFrame({"PatientId": numbers, "price": numbers * 9999, "uv_index": numbers / 7})
    frame = frame.assign(site_id=numbers % 3, kind=numbers % 2)
    with pytest.warns(UserWarning, match="'PatientId' is left out, as an ID"):
        assert list(read(frame.to_csv(index=False))[0]) == ["price", "uv_index", "site_id"]
    X, _ = read(frame.to_csv(index=False), keep="patientid", drop=["price", 2], text="site_id")
    assert X.dtypes.astype(str).to_dict() == {"PatientId": "float64", "site_id": "category"}
    assert list(read(frame.iloc[:, 1:].to_csv(index=False, header=False), -1)[0]) == [1, 2]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "2.0", "02"], {}, [1, 2, 2]),
        (["1", "01"], {"exact_labels": True}, ["1", "01"]),
        (["TRUE", "false"], {}, [True, False]),
        (["None", "-", ">50K", ">50K."], {}, ["None", "-", ">50K", ">50K"]),
        (["NA", "EU"], {"unlabelled": "keep"}, ["NA", "EU"]),
    ],
)
def test_labels(read, cells, options, expected):
    _, y = read("x,kind\n" + "".join(f"0.5,{cell}\n" for cell in cells), **options)
    assert list(map(repr, y.tolist())) == list(map(repr, expected))


def test_codes_that_are_read_as_numbers_are_warned_of(read):
    with pytest.warns(UserWarning, match="'zip' has '02134'.*--text"):
        read("zip,kind\n" + "90210,a\n02134,b\n" * 3)


def test_a_padded_code_is_reported_wherever_it_is(tmp_path):
    rows = [f"{501 + row % 7},{'ab'[row % 2]}" for row in range(2000)]
    (path := tmp_path / "codes.csv").write_text("\n".join(["zip,kind", *rows, "00501,a"]))
    with pytest.warns(UserWarning, match="'zip' has '00501', read as a quantity"):
        load_data(path, "kind")
