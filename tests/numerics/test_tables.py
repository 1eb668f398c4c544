from xml.etree import ElementTree

import numpy as np
import pytest

from mmtheory.numerics.tables import html_table, text_lines


def cells_of(page):
    return [[cell.text for cell in row] for row in ElementTree.fromstring(page).iter("tr")]


def test_text_is_aligned_left_and_numbers_right():
    columns = {
        "name": np.array(["{a}", "longer"]),
        "n": np.array([None, 300]),
        "x": np.array([1 / 3, np.nan]),
        "rough": np.array([2 / 3, 1e-9]),
        "ok": np.array([True, False]),
    }
    assert list(text_lines(columns, {"rough": 2})) == [
        "name      n             x  rough     ok",
        "{a}          0.3333333333   0.67   True",
        "longer  300           nan  1e-09  False",
    ]


def test_a_table_without_rows_has_its_header():
    columns = {"n": np.array([]), "risk": np.array([])}
    assert list(text_lines(columns)) == ["n  risk"]
    assert cells_of(html_table(columns)) == [["n", "risk"]]


def test_text_stays_text_in_html():
    text = "<b>R&D</b>"
    page = html_table({text: np.array([text])}, caption=text)
    assert cells_of(page) == [[text], [text]]
    assert ElementTree.fromstring(page).find("caption").text == text


@pytest.mark.parametrize(
    ("count", "shown"),
    [
        (3, ["0", "1", "2"]),
        (4, ["0", "1 more", "2", "3"]),
        (2000, ["0", "1,997 more", "1998", "1999"]),
    ],
)
def test_a_long_html_table_shows_its_ends(count, shown):
    page = html_table({"k": np.arange(count)}, max_rows=3)
    assert [cell for (cell,) in cells_of(page)] == ["k", *shown]
