"""Text files as people save them."""

import pytest

from symident import InputError
from symident.data.files import read_table
from symident.data.matching import read_sample
from tests.data.cases import CLEAN, SINGLE, SPEC, assert_clean, values


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("à", "a\u0300").replace("ü", "u\u0308"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Income, by city\nincome\n\n" + CLEAN,
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        CLEAN.replace("NA", ""),
        CLEAN.replace("NA", "NaN").replace("-", "\N{MINUS SIGN}"),
        CLEAN.strip(),
        CLEAN.replace(",", ",\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("id", "id (unit; wave)"),
        CLEAN.replace(",", ";").replace(".", ",").replace("id", "id, by wave"),
    ],
)
def test_a_file_as_people_save_it(saved, text):
    assert_clean(read_sample(SPEC, saved(text)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "empty"),
        ("id,città,income\n", "no rows"),
        (CLEAN.replace("1.5", "1,5"), "Row 2 .* has 4 cells, and the header has 3"),
        (CLEAN.replace("Lyon,NA", "Lyon"), "Row 3 .* has 2 cells"),
        (CLEAN.replace("id", "i;d").replace("Lyon,NA", "Lyon"), "Row 3 .* has 2 cells"),
        (CLEAN.replace("1.5", "-nan"), "holds '-nan', which is not a number"),
        (CLEAN.replace("Lyon", '"Lyon'), "quotation mark"),
        (CLEAN + "Total,,-0.75\n", "Row 6 .* Total"),
        (CLEAN.replace("id", "income"), "2 columns named income"),
        (CLEAN.replace("1.5", '"1,500"').replace("-2.25", "7"), "row 2 .* thousands separator"),
        (CLEAN.replace(",", ";").replace(".5", ".500").replace(".25", ""), "row 2 .* thousands"),
        (CLEAN.replace("1.5", '"1,5"'), "both commas and points"),
        (CLEAN.replace("1.5", '"1,500.5"'), "row 2 .* Remove the thousands"),
        (CLEAN.replace("1.5", "1_5"), "income, row 2 holds '1_5'"),
        (CLEAN.replace("1.5", "1e999"), "row 2 .* not a finite number"),
        ("Title\n\n" + CLEAN.replace("-2.25", "n/a"), 'income, row 6 .* --na "income=n/a"'),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_sample(SPEC, saved(text))


def test_a_cell_that_is_spelled_like_a_column_is_no_header(saved):
    assert read_sample(SINGLE, saved("age;Y\n3;n\n4,5;y\n")).values["Y"].tolist() == [0, 1]


@pytest.mark.parametrize("text", ['"Y"\n"1,5"\n"Inf"\n', "id;Y\n1;1,5\n2;Inf\n"])
def test_infinity_is_refused_unless_it_is_a_code(saved, text):
    assert values("continuous", saved(text), na="Inf")[0] == 1.5
    with pytest.raises(InputError, match="row 3 holds 'Inf', which is not a finite"):
        values("continuous", saved(text))


def test_cells_stay_text(saved):
    frame = read_table(saved("Class list\nid;name\n007;None\n=1;NA\n")).frame
    assert frame.to_dict("index") == {
        3: {"id": "007", "name": "None"},
        4: {"id": "=1", "name": "NA"},
    }
