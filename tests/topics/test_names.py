import pytest

from how2.common.errors import How2Error
from how2.tools.topics.names import Name, Naming, match_names, read_names, write_names
from how2.tools.topics.records import Topic

FOOD = Topic(["onion", "garlic", "pan", "oil", "salt", "oven"], {})
MUSIC = Topic(["chord", "fret", "string", "note", "capo", "tune"], {})
TOPICS = [FOOD, MUSIC]


def naming(tmp_path, content):
    path = tmp_path / "names.csv"
    path.write_bytes(content)
    return match_names(read_names(path, TOPICS), TOPICS)


@pytest.mark.parametrize(
    "content",
    [
        "topic,name\n1,Café\n2,Guitar\n".encode(),
        "My topics\r\n\r\nTopic;Name\r\n2; Guitar \r\n;\r\n1;Café\r\n".encode("cp1252"),
        "NAME\tTOPIC\tnotes\nCafé\t1.0\tcheck\nGuitar\tTopic 02\t\n".encode("utf-16"),
        'topic,label,top words\n1,Café,"Onion, garlic, pan"\n2,Guitar,\n'.encode("utf-8-sig"),
        # Saved from a copy that was open while the topics were numbered anew.
        "topic,name,words\n2,Café,onion garlic pan oil\n1,Guitar,chord fret string\n".encode(),
    ],
)
def test_names_are_read_as_people_save_them(tmp_path, content):
    assert naming(tmp_path, content) == Naming(["Café", "Guitar"], [])


@pytest.mark.parametrize("number", ["0", "3", "", "one", "1.5"])
def test_a_name_for_no_topic_is_refused_with_its_row(tmp_path, number):
    with pytest.raises(How2Error, match=f"'Yoga' names topic '{number}', but they are numbered 1 to 2"):
        naming(tmp_path, f"topic,name\n{number},Yoga\n".encode())


def test_a_name_needs_a_third_of_its_words():
    near = Name("Food", ["onion", "garlic", "knife", "chop", "slice", "bowl"])
    far = Name("Knots", ["string", "rope", "loop", "knot", "tie", "end"])

    assert match_names([far, near], TOPICS) == Naming(["Food", ""], [far])


def test_when_topics_merge_the_closer_name_wins_and_the_other_is_kept():
    baking, frying = Name("Baking", ["oven", "salt", "dough"]), Name("Frying", ["pan", "oil", "onion"])

    assert match_names([baking, frying], TOPICS) == Naming(["Frying", ""], [baking])


def test_what_is_written_reads_back_and_is_no_formula(tmp_path):
    path = tmp_path / "names.csv"
    written = Naming(['=SUM(1), "food"', ""], [Name("Yoga", ["mat", "spine"])])

    write_names(path, TOPICS, written)

    assert match_names(read_names(path, TOPICS), TOPICS) == written
    assert '"=' not in path.read_text()
