from hypothesis import given
from hypothesis import strategies as st

from how2.processing.sources.ids import assign, with_folders

names = st.lists(st.text("aAb_-.12 /é", max_size=4), max_size=12)


def test_an_id_is_rewritten_only_where_it_must_be():
    plain = ["-dash", "café", "it's", "talk", "talks", "talk_two", "a.b"]
    assert assign({name: name for name in plain}, {}) == {name: name for name in plain}
    ids = assign({"1": "my talk", "2": "../../etc", "3": "part1", "4": "part10", "5": "x", "6": "x"}, {})
    assert (ids["1"], ids["2"], ids["4"], ids["5"]) == ("my_talk", "__.._etc", "part10", "x")
    assert ids["3"].startswith("part1-") and ids["6"].startswith("x_x")


def test_an_id_is_a_file_name_that_windows_allows():
    ids = assign({name: name for name in ["nul", "COM1.intro", "why? a:b*", "end.", "console"]}, {})
    assert list(map(ids.get, sorted(ids))) == ["_COM1.intro", "console", "end_", "_nul", "why_a_b_"]


def test_namesakes_take_the_folders_that_tell_them_apart():
    def named(*paths):
        stems = {path: path.rpartition("/")[2].partition(".")[0] for path in paths}
        return list(with_folders(stems, {path: path for path in paths}).values())

    assert named("/c/ann/a.wav", "/c/bob/A.wav", "/c/bob/b.wav") == ["ann_a", "bob_A", "b"]
    assert named("/c/x/ann/a.wav", "/c/y/bob/a.wav") == ["ann_a", "bob_a"]
    assert named("/c/ann/day1/a.wav", "/c/bob/day1/a.wav") == ["ann_day1_a", "bob_day1_a"]
    assert named("/c/a.wav", "/c/a.mp3", "/c/old/a.wav") == ["a", "a", "old_a"]


@given(names, names)
def test_ids_are_safe_distinct_stable_and_in_kaldis_order(first, second):
    before = assign({f"a{n}": name for n, name in enumerate(first)}, {})
    ids = assign({f"b{n}": name for n, name in enumerate(second)}, before)
    assert before.items() <= ids.items() and len({each.casefold() for each in ids.values()}) == len(
        first + second
    )
    assert all(
        each.split() == [each] and "/" not in each and not each.startswith(".") for each in ids.values()
    )
    by_speaker = [f"{video}_{n}" for video in sorted(ids.values()) for n in (0, 1, 10, 2, 99)]
    assert by_speaker == sorted(by_speaker)
