import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.common.errors import How2Error
from how2.common.tables import read_rows, read_table, unguarded, write_table

PEOPLE = [{"id": "1", "full name": "Zoë, Jr."}, {"id": "2", "full name": "Bo"}]

cells = st.text("ab é,;|\t\n\"'=+-@1", max_size=8).map(str.strip)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(text, name="table.csv", encoding="utf-8"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        'id,full name\n1,"Zoë, Jr."\n2,Bo\n',
        "Full_Name;ID;Age\r\nZoë, Jr.;1;30\r\n;;\r\nBo;2\r\n",
        "Staff, as of May\n\nid\tfull name\n1\tZoë, Jr.\n2\tBo",
        "sep=|\nid|FullName\n1|Zoë, Jr.\n2|Bo\n",
        ' id , full name \n 1 , "Zoë, Jr." \nid,full name\n2,Bo,,\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_is_read_however_it_was_saved(saved, text, encoding):
    assert read_table(saved(text, encoding=encoding), ["id", "full name"]) == PEOPLE


def test_aliases_count_in_order_and_optional_columns_may_be_absent(saved):
    path = saved("name,label\na,b\n")
    assert read_table(path, ["name"], ["age"], {"name": ["label"]}) == [{"name": "a", "age": ""}]
    assert read_table(path, ["name"], aliases={"name": ["label", "name"]}) == [{"name": "b"}]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("\n", "a.csv", "is empty"),
        ("id,age\n1,2\n", "a.csv", "no column called 'name'. Line 1 names: id, age"),
        ("id,name,Name\n1,a,b\n", "a.csv", "two columns called 'name'"),
        ("id,name\n1,Lee, Ana\n", "a.csv", "Line 2 .* more cells"),
        ('id,name\n1,"Ana\n2,Bo\n', "a.csv", "line 2 .* quotes"),
        ("PK", "a.xlsx", "Save it as CSV"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(saved, text, name, message):
    with pytest.raises(How2Error, match=message):
        read_table(saved(text, name), ["id", "name"])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a.mp4\n\n b.mp4 \n", [["a.mp4"], ["b.mp4"]]),
        ("Bread, part 1.mp4\nBread, part 2.mp4\n", [["Bread, part 1.mp4"], ["Bread, part 2.mp4"]]),
        ('"a, b.mp4"\nc.mp4,\n', [["a, b.mp4"], ["c.mp4"]]),
        ("My list\nurl;note\nhttp://a/1;x, y\n", [["My list"], ["url", "note"], ["http://a/1", "x, y"]]),
        ("a.mp4,a.vtt\nb.mp4,b.vtt\n", [["a.mp4", "a.vtt"], ["b.mp4", "b.vtt"]]),
        ("note,file\none,a.mp4\ntwo,b.mp4\n", [["note", "file"], ["one", "a.mp4"], ["two", "b.mp4"]]),
        ("", []),
    ],
)
def test_a_list_is_split_only_where_its_lines_share_a_separator(saved, text, rows):
    assert read_rows(saved(text)) == rows


@given(st.lists(st.tuples(cells.filter(bool), cells), max_size=6))
def test_written_text_comes_back_and_is_never_a_formula(saved, rows):
    path = saved("")
    write_table(path, ["key", "value"], rows)
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
    assert [tuple(map(unguarded, row.values())) for row in read_table(path, ["key", "value"])] == rows


@given(st.text('a.,;\t\n"/ #\0', max_size=40))
def test_any_text_gives_rows_or_a_message(saved, text):
    path = saved(text)
    try:
        assert all(any(row) for row in read_rows(path))
    except How2Error as error:
        assert str(path) in str(error)
