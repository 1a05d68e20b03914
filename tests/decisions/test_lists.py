import pytest

from how2.common.errors import How2Error
from how2.processing.decisions.lists import KnownIds, ListEntry, read_corrections, read_exclusions

KNOWN = KnownIds(["knots", "-eggs", "#1_tip", "Bread,_part_two", "intro"])


def excluded(tmp_path, text, known=KNOWN):
    (tmp_path / "bad.csv").write_text(text)
    return {entry.id for entry in read_exclusions(tmp_path / "bad.csv", known)}


@pytest.mark.parametrize(
    "text",
    [
        "# Tie it.\nknots_1\n\n-eggs  # too loud\n",
        "knots_1;noisy\n'-eggs;music\n",
        "Note,ID\nnoisy,knots_1\nno id,\nmusic,'-eggs\n",
        "video_id\tSentence ID\nknots\tknots_1\n-eggs\t-eggs\n",
        "note,id\nid,knots_1\nnote,id\nmusic,-eggs\n",
        "knots_1 -eggs",
        "knots_1, -eggs,\n",
        '"KNOTS_1";"-eggs"',
        "Bad ones\n\nid\nknots_1\n-eggs\n",
        "knots_1 sounds like the intro\n-eggs",
        "knots,knots_1\n-eggs\n",
    ],
)
def test_a_list_or_a_table_gives_the_same_ids(tmp_path, text):
    assert excluded(tmp_path, text) == {"knots_1", "-eggs"}


@pytest.mark.parametrize("name", ["#1_tip", "#1_tip_3", "id", "id_0", "Bread,_part_two_4"])
@pytest.mark.parametrize("form", ["{}", "{}\nknots_1", "# Bad\nknots_1 {}", 'why,id\nnoise,"{}"'])
def test_any_video_can_be_named(tmp_path, name, form):
    found = excluded(tmp_path, form.format(name), KnownIds(["knots", "#1_tip", "id", "Bread,_part_two"]))
    assert found - {"knots_1"} == {name}


def test_unknown_ids_are_kept_to_be_shown(tmp_path):
    assert excluded(tmp_path, "knots_1 nots_2 knots_3\nsoup") == {"knots_1", "nots_2", "knots_3", "soup"}


def test_only_the_reports_comments_are_quotes(tmp_path):
    body = "# Tie it.\nknots_1\n-eggs\n## Keep knots_2 Pull it.\n"
    (tmp_path / "a.txt").write_text(f"# Marked bad in a how2 report. Apply with\n## Saved today\n{body}")
    (tmp_path / "b.txt").write_text(body)
    assert read_exclusions(tmp_path / "a.txt", KNOWN) == [
        ListEntry("knots_1", "Tie it."),
        ListEntry("-eggs"),
        ListEntry("knots_2", "Pull it.", keep=True),
    ]
    assert read_exclusions(tmp_path / "b.txt", KNOWN) == [ListEntry("knots_1"), ListEntry("-eggs")]


@pytest.mark.parametrize(
    "text",
    [
        'id,text\nknots_1,"Tie it, ""tight""."\nknots_2,\n',
        'Fixes\n\nText;Right text;Sentence ID\nTie.;"Tie it,  ""tight"".";Knots_1\n',
        'knots_1\tTie it, "tight".\n\n',
        'knots_1 Tie it, "tight".\n',
        'knots_1,Tie it, "tight".\n',
        '"knots_1";"Tie it, ""tight""."\n',
    ],
)
def test_corrections_as_people_save_them(tmp_path, text):
    (tmp_path / "fixes.csv").write_text(text)
    assert read_corrections(tmp_path / "fixes.csv", KNOWN) == [ListEntry("knots_1", None, 'Tie it, "tight".')]


@pytest.mark.parametrize(
    "text",
    [
        "name,words\nknots,Tie it.",
        "knots_1\tTie.\tTie it.",
        "id\nknots_1",
        "id,old,new\nknots_1,Tie.,Tie it.",
    ],
)
def test_an_unclear_table_of_corrections_is_refused(tmp_path, text):
    (tmp_path / "fixes.csv").write_text(text)
    with pytest.raises(How2Error, match="header id,text"):
        read_corrections(tmp_path / "fixes.csv", KNOWN)


@pytest.mark.parametrize(
    ("cells", "occurrence", "decided"),
    [
        ("2 of 3;1970-01-01T00:00:01.250Z", (2, 3), 1250),
        ("4 of 3;01.03.2026 09:30", None, None),
        (";2026-03-01 09:30:00", None, None),
    ],
)
def test_the_reports_columns_count_only_in_the_form_that_it_wrote(tmp_path, cells, occurrence, decided):
    (tmp_path / "fixes.csv").write_text(f"id;text;was;occurrence;decided\nknots_1;Tie it.;Tie.;{cells}\n")
    [entry] = read_corrections(tmp_path / "fixes.csv", KNOWN)
    assert entry == ListEntry("knots_1", "Tie.", "Tie it.", False, occurrence, decided)
