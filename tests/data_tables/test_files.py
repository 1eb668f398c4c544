import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mmtheory.data import read_table, sources

CLEAN = "dose,age,cured\n0.5,31,no\n-1.25,47,yes\n2,28,yes\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
X = [[0.5, 31], [-1.25, 47], [2, 28]]


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "commas in names too": SEMICOLONS.replace("dose", "dose, mg").replace("age", "age, years"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "quoted separators": CLEAN.replace("dose", '"dose; mg"').replace("0.5", '"0.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "line ends": CLEAN.replace("\n", "\r\n", 2).replace("yes\n", "yes\r", 1),
    "empty rows": "\n" + CLEAN.replace("no\n", "no\n\n  \n,,\n"),
    "title": "Cured or not, by dose\n\n" + SEMICOLONS,
    "title that is the label": "Cured,,\n" + CLEAN,
    "title that lists the label": "Trial 7, cured\n" + SEMICOLONS,
    "title that lists the columns": "# columns: dose, age, cured\n" + CLEAN,
    "a semicolon in a name": CLEAN.replace("dose", "dose (mg;kg)"),
    "spaces after quotes": CLEAN.replace("dose,", '"dose" , ').replace("no", '"no" '),
    "numpy's header": "# cured,dose,age\nno,0.5,31\nyes,-1.25,47\nyes,2,28\n",
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "letter case": CLEAN.replace("cured", "CURED").replace("yes", " Yes", 1),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "another encoding": CLEAN.replace("age", "âge").encode("cp1252"),
}


@pytest.mark.parametrize("variant", SAME)
def test_saved_another_way(write, variant):
    table = read_table(write(SAME[variant]), "cured")
    assert table.X.tolist() == X
    assert table.labels == ["no", "yes", "yes"]
    assert bool(table.notes) == variant.startswith(("title", "index"))


def test_a_name_is_no_pattern(write):
    write(CLEAN.replace("31", "99"), "t1.csv")
    assert read_table(write(CLEAN, "t[1].csv"), "cured").X.tolist() == X


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("47", ""), "row 3, column 'age' is empty"),
        ("Title\n\n" + CLEAN.replace("47", "old"), "row 5, column 'age' holds 'old', which is not"),
        (CLEAN.replace("47", "1e999"), "row 3, column 'age' holds '1e999', which is infinite"),
        (CLEAN.replace("47", "4_7"), "not a number"),
        (CLEAN.replace("0.5", "#N/A"), "row 2, column 'dose'"),
        (CLEAN.replace("no", ""), "row 2, column 'cured' is empty"),
        (CLEAN.replace("no", "NA"), "row 2, column 'cured' holds 'na'"),
        (CLEAN.replace("0.5", "0,5"), "row 2 has 4 cells, and the header 3"),
        (CLEAN.replace("28,", ""), "row 4 has 2 cells"),
        (CLEAN.replace("no", '"no'), "row 2 has a stray quote"),
        (SEMICOLONS.replace("47", "4.700"), "one decimal mark"),
        ("pay;cured\n950;no\n1.250;yes\n", "row 3, column 'pay' .* decimals or thousands"),
        ('pay,cured\n950,no\n"1,250",yes\n', "decimals or thousands"),
        (CLEAN.replace("cured", "well"), "no column 'cured' in the header 'dose,age,well'"),
        (CLEAN.replace("age", "cured"), "2 columns are named 'cured'"),
        (CLEAN.replace("age", "dose"), "2 columns are named 'dose'"),
        ("1,2,cured\n3,4,cured\n5,6,ill\n", "needs a header"),
        ("dose,cured\n", "no rows of data"),
        ("", "no columns"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_faults_are_named(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(content), "cured")


@pytest.mark.parametrize(("limit", "size"), [("BYTES", len(CLEAN)), ("CELLS", 6)])
def test_size_limits(write, monkeypatch, limit, size):
    monkeypatch.setattr(sources, f"MAX_{limit}", size)
    assert read_table(write(CLEAN), "cured").X.tolist() == X
    monkeypatch.setattr(sources, f"MAX_{limit}", size - 1)
    with pytest.raises(ValueError, match=f"{size} {limit.lower()}; the limit is {size - 1}"):
        read_table(write(CLEAN.replace("31", "xx")), "cured")  # before any cell is parsed


def test_choosing_columns(write):
    path = write('id,"a,b",c,d,y\nfirst,1,2,3,0\nsecond,4,5,6,1\n')
    assert read_table(path, "y", ignore=["ID, d"]).names == ["a,b", "c"]
    assert read_table(path, "y", columns=["a,b", "D"]).X.tolist() == [[1, 3], [4, 6]]
    with pytest.raises(ValueError, match="no column 'e'"):
        read_table(path, "y", columns=["e"])


def test_classes(write):
    def classes(labels, positive=None):
        path = write("x,y\n" + "".join(f"0,{label}\n" for label in labels))
        signs, names = read_table(path, "y").two_classes(positive)
        return signs.tolist(), names

    assert classes(["10", "9", "+10.0"]) == ([1, -1, 1], ("9", "10"))
    assert classes("+-") == ([-1, 1], ("+", "-"))
    assert classes("abc", "B") == ([-1, 1, -1], ("not b", "b"))
    for labels, positive, message in [
        ("aa", None, "only one class"),
        ("aabcc", None, "3 classes.* 'b', is first in row 4"),
        ("ab", "c", "no class 'c'"),
        (["0", "1", "inf"], "1", "row 4, column 'y' holds 'inf'"),
    ]:
        with pytest.raises(ValueError, match=message):
            classes(labels, positive)


def test_archive(tmp_path, write):
    path = tmp_path / "table.npz"
    np.savez(path, X=X, z=[7, 8, 9], y=["no", "yes", "Yes"], names=np.array([{}], dtype=object))
    table = read_table(path, "y", ignore=["names"])
    assert (table.names, table.labels) == (["X[0]", "X[1]", "z"], ["no", "yes", "yes"])
    assert_array_equal(table.X, np.column_stack([X, [7, 8, 9]]))
    with pytest.raises(ValueError, match="plain NumPy arrays"):  # nothing is unpickled
        read_table(path, "y")
    with pytest.raises(ValueError, match="plain NumPy arrays"):
        read_table(write(CLEAN, "text.npz"), "y")
    np.savez(path, X=[[1, 2], [3, np.inf]], y=[0, 1])
    with pytest.raises(ValueError, match=r"row 2, column 'X\[1\]' holds inf"):
        read_table(path, "y")


def test_a_frame_of_dummies_with_unnamed_columns(write):
    table = read_table(write("0,1,2\n0,True,5\n1,FALSE,6\n"), "0")
    assert (table.X.tolist(), table.labels) == ([[1, 5], [0, 6]], ["0", "1"])
    assert table.notes == ["Took the numbers in row 1 as the columns' names."]


def test_a_label_that_another_encoding_hides(write):
    with pytest.raises(ValueError, match="not UTF-8"):
        read_table(write("a;Größe\n1;2\n".encode("cp1252")), "Größe")
