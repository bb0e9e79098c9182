"""Separator, encoding, header and footer detection in delimited text."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fstrack.data.readers import read_table
from fstrack.exceptions import InputError
from fstrack.records.dataset import Column, ReadOptions, Schema
from tests.data.inputs import get_notice_codes, load_table, write_table

HEADER = "a,b,c,y\n"
BODY = "1.5,20,7,p\n2.5,10,3,q\n0.5,40,9,p\n4.5,30,1,q\n3.5,20,2,p\n2.5,50,8,q\n"
VALUES = np.loadtxt(io.StringIO(BODY), delimiter=",", usecols=range(3))
COMMENTS = '# Station 4, north slope; see the "manual\n#\n# a, b, c, and d are in cm\n'
TEXT_BODY = "".join(f"{'uv'[i % 2]},{'wz'[i // 2 % 2]},{'pq'[i // 3 % 2]}\n" for i in range(70))
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{index}""}}"' for index in range(3)) + "\n"


def parse_table(content, expected=(), schema=None):
    return read_table(write_table(content), ReadOptions(), expected, schema)


def get_cells(table, index):
    codes, values = table.get_column(index).factorize()
    return [values[code] for code in codes]


def make_schema(*features, **column_options):
    columns = tuple(Column(name, **column_options) for name in features)
    return Schema(columns, "y", "classification", source_columns=(*features, "y"))


def format_id(value):
    return repr(value)[:40]


@pytest.mark.parametrize(
    ("content", "codes"),
    [
        ("Results, spring\n\n" + HEADER + BODY, ["title_skipped"]),
        ("Exported,2024-01-02,,\nRows,6,by,\n" + HEADER + BODY, ["title_skipped"]),
        ('"Two\nlines"\n' + HEADER + BODY, ["title_skipped"]),
        ("size,size,other,other\n" + HEADER + BODY, ["title_skipped"]),
        (COMMENTS * 100 + HEADER + BODY, ["comments_skipped"]),
        ((COMMENTS + HEADER + BODY).replace("#", "%"), ["comments_skipped"]),
        (HEADER + "# in cm\n" + BODY + "# end\n", ["notes_skipped"]),
        (HEADER + "# in cm, rounded\n" * 80 + BODY, ["notes_skipped"]),
        (HEADER + BODY.replace("\n", "\n# u, v, w, and z\n", 1), ["notes_skipped"]),
        ("Title\n" + "# in cm, rounded\n" * 80 + HEADER + BODY, ["title_skipped"]),
        ("#note,,,\n" * 70 + HEADER + BODY, ["comments_skipped"]),
        (HEADER + BODY + "Prepared by,J. Smith\nn,6\n", ["notes_skipped"]),
        ((HEADER + BODY).replace(",", " ") + "Source: the garden survey\n", ["notes_skipped"]),
        (HEADER + "cm,kg,,\n" + BODY, ["multirow_header"]),
        (HEADER + ",kg,,\n" + BODY, ["multirow_header"]),
        (HEADER + "-,-,[%],-\n" + BODY, ["multirow_header"]),
        (HEADER + "-,-,,-\n" + BODY, ["multirow_header"]),
        (HEADER + "Length,Mass,Age,Outcome\ncm,kg,,\n" + BODY, ["multirow_header"]),
        (HEADER + BODY + "Total,170,30,\n", ["totals_skipped"]),
        (HEADER + BODY + "Total,170,30,\nSource: survey,,,\n", ["notes_skipped", "totals_skipped"]),
        (HEADER + BODY + "\nSource: survey\n", ["notes_skipped"]),
        (HEADER + BODY + "Source: survey, 2021\n", ["notes_skipped"]),
        (HEADER + BODY + "Weighed by Ann, Bo, Cy, Di, Ed\n", ["notes_skipped"]),
        (HEADER + BODY + "Notes,,,\n,checked,in May,\nExported:,2024-01-02,,\n,,,end\n", ["notes_skipped"]),
        ("```\n" + HEADER + BODY + "```\n", ["title_skipped", "notes_skipped"]),
        ("sep=;\n" + (HEADER + BODY).replace(",", ";"), []),
        (HEADER + BODY.replace("\n", ",\n"), []),
        (HEADER + BODY.replace("p", "p p").replace("q", " " * 30 + "q").replace("p", "p\0", 1), []),
        (HEADER.replace("\n", ",\n") + BODY, []),
        (HEADER + BODY.replace("\n", "\n  \n"), []),
        ((HEADER + BODY).replace(",", "   ").replace("\n", " \n "), []),
        ((HEADER + BODY).replace(",", ", ").replace("p", '"p, 1"'), []),
        ("a\tb c\ty\n" + BODY.replace(",p", '\t"p 1"').replace(",", "  "), []),
        ("a b c y\n" + BODY.replace(",", "\t"), []),
        ((HEADER + BODY).replace(",", "\t\t", 5).replace(",", "\t"), []),
        ("a b c\ty\n" + BODY.replace(",p", "\tp").replace(",q", "\tq").replace(",", " "), []),
    ],
    ids=format_id,
)
def test_non_data_rows_and_padding_are_skipped(content, codes):
    table = parse_table(content)
    assert table.names == ["a", "b", "c", "y"]
    assert_array_equal(np.column_stack([table.get_column(index).to_numeric() for index in range(3)]), VALUES)
    assert get_notice_codes(table) == codes


@pytest.mark.parametrize(
    ("content", "names", "row_count"),
    [
        (BODY, ["x0", "x1", "x2", "x3"], 6),
        ("A title\n" + BODY, ["x0", "x1", "x2", "x3"], 6),
        ("?,,NA,p\n" + BODY, ["x0", "x1", "x2", "x3"], 7),
        ("#N/A,1,2,p\n" + BODY, ["x0", "x1", "x2", "x3"], 7),
        ("#f00,1,p\n#0f0,5,q\n#f00,2,p", ["x0", "x1", "x2"], 3),
        ("0,1,2,3\n" + BODY.replace("p", "0").replace("q", "1"), ["0", "1", "2", "3"], 6),
        ("400,410,420,kind\n" + BODY, ["400", "410", "420", "kind"], 6),
        ("93,17,55,class\n" + BODY, ["93", "17", "55", "class"], 6),
        ("u,v,p\nw,v,q\nu,z,q\nw,z,p\n", ["x0", "x1", "x2"], 4),
        ("cap,stem,kind\nu,v,p\nw,v,q\nu,z,q\n", ["cap", "stem", "kind"], 3),
        ("a,a,,y\n" + BODY, ["a", "a.1", "Unnamed: 2", "y"], 6),
        ("#,b,c,y\n" + BODY, ["#", "b", "c", "y"], 6),
        (COMMENTS + "# a,b,c,y\n" + BODY, ["# a", "b", "c", "y"], 6),
        (HEADER + "".join(f"r{i},{line}\n" for i, line in enumerate(BODY.split())), ["Unnamed: 0", *"abcy"], 6),
        ("full name\tage\nAnn Lee\t31\nBo Chan\t45\nSource: my survey\n", ["full name", "age"], 2),
        ("Two words\na\tb\n1 000\t31\n2 500\t45\n", ["a", "b"], 2),
    ],
    ids=format_id,
)
def test_header_detection(content, names, row_count):
    table = parse_table(content)
    assert (table.names, table.row_count) == (names, row_count)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Q1,Q2,Q3\nAge,Sport,Drink\n" + IMPORT_IDS, ["Q1", "Q2", "Q3"]),
        ("Q1,Q2,Q3\nDo you cycle?,Do you swim?,Which drink?\n", ["Q1", "Q2", "Q3"]),
        ("Q1,Q2,Q3\nRad,Schwimmen,Getränk\ntext,text,text\n", ["Q1", "Q2", "Q3"]),
        ("Sport,,Drink\nu,w,Response\n", ["Sport", "Sport w", "Drink"]),
        ("Q1,Q2,Q3\n,,Response\n", ["Q1", "Q2", "Q3"]),
        ("Sport,,Drink\nCycle,Swim,Response\n", ["Sport", "Sport Swim", "Drink"]),
    ],
    ids=format_id,
)
def test_multirow_header_above_text_columns(header, names):
    table = parse_table(header + TEXT_BODY)
    assert (table.names, table.row_count, get_notice_codes(table)) == (names, 70, ["multirow_header"])
    inference_table = parse_table(header + TEXT_BODY, names, make_schema(*names[:2], kind="text"))
    assert inference_table.names == names


def test_two_level_header_is_merged():
    table = parse_table("dose,level,level,y\n,before,after,\n" + BODY)
    assert (table.names, table.row_count) == (["dose", "level before", "level after", "y"], 6)


def test_header_row_with_requested_target_is_preferred():
    table = parse_table("Q1,Q1,Q2,Q3\nLength,Mass,Age,Outcome\n" + BODY, ["Q3"])
    assert (table.names[2:], table.row_count) == (["Q2", "Q3"], 6)


@pytest.mark.parametrize(
    ("content", "row_count"),
    [
        ("a,b,y\nrare,w,p\n" + TEXT_BODY, 71),
        ("a,b,y\nrare,odd,p\n" + TEXT_BODY, 71),
        (HEADER + "unknown,,,p\n" + BODY, 7),
        (HEADER + ",,,r\n" + BODY, 7),
        (HEADER + BODY + ",,,p\n", 7),
        (HEADER + BODY + "# 7,1,2,p\n" + BODY, 13),
        (HEADER + BODY + "7.5,,,\n", 7),
    ],
    ids=format_id,
)
def test_unusual_first_or_last_data_row_is_retained(content, row_count):
    table = parse_table(content)
    assert (table.row_count, get_notice_codes(table)) == (row_count, [])


def test_inference_rows_with_unseen_categories_are_retained():
    table = parse_table("a,b,c\nnew,odd,rare\n" + TEXT_BODY + "other,,\n", [*"abcy"], make_schema(*"abc", kind="text"))
    assert table.row_count == 72


def test_reordered_numeric_header_is_matched_to_schema():
    table = parse_table(
        "2009,2007,2008\n5,1,9\n4,8,2\n", ["2007", "2008", "2009", "y"], make_schema("2007", "2008", "2009")
    )
    assert (table.names, table.row_count) == (["2009", "2007", "2008"], 2)


def test_decimal_mark_is_independent_of_training_schema():
    table = parse_table("a,b\n3.125,1\n4.250,2\n", [*"aby"], make_schema("a", "b", decimal=","))
    assert (table.decimal, table.separator, table.get_column(0).to_numeric()[0]) == (None, ",", 3.125)
    table = parse_table("a;b\n3,125;0,5\n4,250;2\n", [*"aby"], make_schema("a", "b"))
    assert (table.decimal, table.separator) == (",", ";")


def test_ambiguous_point_follows_other_numbers_or_gives_notice():
    assert load_table("a;b;y\n1.250;0,5;p\n950;1;q\n").X[0, 0] == 1250
    assert get_notice_codes(parse_table("a;y\n1.250;p\n950;q\n")) == ["ambiguous_decimal_point"]


def test_floats_are_correctly_rounded():
    values = np.random.default_rng(0).lognormal(0, 30, 2000)
    table = parse_table("a,y\n" + "".join(f"{value!r},p\n" for value in values.tolist()))
    assert_array_equal(table.get_column(0).to_numeric(), values)


def test_multiline_fields_beyond_initial_head_size():
    cell = "word, word\n" * 3000
    table = parse_table("text,a,y\n" + "".join(f'"{cell}{index}",{index},p\n' for index in range(5)))
    assert get_cells(table, 0) == [f"{cell}{index}" for index in range(5)]


def test_read_options_override_detection():
    assert load_table("9,4,6,z\n" + BODY, ReadOptions(header=True)).schema.features == ["9", "4", "6"]
    assert len(load_table("u,v\nw,p\nw,q\n", ReadOptions(header=False)).y) == 3
    assert_array_equal(load_table((HEADER + BODY).replace(",", ":"), ReadOptions(sep=":")).X, VALUES)
    assert load_table(("я" + HEADER + BODY).encode("cp866"), ReadOptions(encoding="cp866")).schema.features[0] == "яa"
    assert np.isnan(load_table(HEADER + BODY, ReadOptions(na=("20.0",))).X).sum() == 2
    assert load_table("a;y\n1,250;p\n3,500;q\n", ReadOptions(decimal=",")).X[0, 0] == 1.25
    assert load_table("a,y\n02/01/1970,p\n03/01/1970,q\n", ReadOptions(date_order="dmy")).X[0, 0] == 1


@pytest.mark.parametrize(
    ("encoding", "name", "labels"),
    [
        ("ascii", "size", "small large"),
        ("utf-8", "côté à", "p q"),
        ("utf-8", "−3 €", "p q"),
        ("utf-16", "Ελλάδα", "p q"),
        ("cp1252", "Größe", "groß klein"),
        ("cp1252", "año", "niño señor"),
        ("cp1250", "długość", "żółty Łódź"),
        ("cp1251", "Возраст", "женский мужской"),
        ("cp1253", "ηλικία", "γυναίκα άνδρας"),
        ("cp1254", "ağırlık", "kadın başarılı"),
        ("gbk", "通道一阶矩", "p q"),
        ("big5", "體重與類別", "合格 不合格"),
        ("cp932", "身長と体重", "合格です りんご"),
        ("cp949", "이름과 나이", "남자입니다 여자입니다"),
    ],
)
def test_encoding_detection(encoding, name, labels):
    first, second = labels.split()
    table = parse_table(f"{name},b,c,y\n{BODY.replace('p', first).replace('q', second)}".encode(encoding))
    assert (table.names[0], get_cells(table, 3)[:2]) == (name, [first, second])
    assert get_notice_codes(table) == ([] if encoding.startswith(("ascii", "utf")) else ["encoding_detected"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no data rows"),
        (HEADER + BODY + "1,2,p\n" + BODY, "Line 8 has 3 cells"),
        (HEADER + BODY + "\n\nsee note\n" + BODY, "Line 10 has 1 cell"),
        (HEADER + BODY + "1,2,3,4,p\n", "Line 8 has 5 cells"),
        (HEADER + BODY + "1.5,2", "Line 8 has 2 cells"),
        ("a,b,y\n" + TEXT_BODY + "u,w", "Line 72 has 2 cells"),
        (HEADER + BODY * 20 + "1,2\n" * 700, "Line 122 has 2 cells"),
        (HEADER + BODY * 20 + '1,2,3,"p\n' + BODY, "opens on line 122"),
        (HEADER + BODY * 20 + '1,2,3,"p\n' + BODY + '1,2,3,"q\n', "opens on line 122"),
        (HEADER + BODY + '"1,2,3,p\n' + BODY, "opens on line 8"),
        ("a,b,c,d,y\n" + BODY, "5 names, but the rows have 4"),
        (bytes(range(256)) * 9, "known format"),
        ((HEADER + BODY).encode("utf-16-le"), "parameter encoding"),
    ],
    ids=format_id,
)
def test_malformed_text_raises_with_cause(content, message):
    with pytest.raises(InputError, match=message):
        parse_table(content)
