from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from how2.processing.dataset.splits import assign
from tests.dataset.test_splits import PAPER, singles


def names(start, stop):
    return {name for (name,) in singles(start, stop)}


def evaluated(splits):
    return {name for name, split in splits.items() if split in ("val", "test")}


def test_two_videos_by_people_are_enough_to_keep_machine_text_out_of_a_small_corpus():
    splits = assign(singles(0, 100), PAPER, {}, machine=names(2, 100))
    assert evaluated(splits) == {"v0", "v1"} and splits["v0"] != splits["v1"]


def test_machine_text_fills_only_the_room_that_is_left():
    splits = assign(singles(0, 13_662), PAPER, {}, machine=names(100, 13_662))
    assert Counter(splits.values()) == PAPER
    assert Counter(splits[name] for name in names(0, 100)).keys() == {"val", "test"}


def test_machine_text_makes_way_and_no_other_video_moves():
    machine = names(0, 10)
    before = assign(singles(0, 10), PAPER, {}, machine)
    assert len(evaluated(before)) == 2 and assign(singles(0, 10), PAPER, before, machine) == before
    after = assign(singles(0, 12), PAPER, before, machine)
    assert evaluated(after) == {"v10", "v11"} and {after[name] for name in machine} == {"train"}


def test_a_reupload_with_machine_text_keeps_its_original_out_too():
    splits = assign([["v0", "copy"], *singles(1, 200)], PAPER, {}, machine={"copy"} | names(10, 200))
    assert splits["v0"] == splits["copy"] and evaluated(splits) <= names(1, 10)


@given(st.lists(st.tuples(st.integers(0, 200), st.booleans()), min_size=1, max_size=4))
def test_no_video_ever_moves_into_val_or_test(batches):
    splits, machine = {}, set()
    for size, is_machine in batches:
        machine |= names(len(splits), len(splits) + size) if is_machine else set()
        grown = assign(singles(0, len(splits) + size), PAPER, splits, machine)
        moved = {name for name in splits if grown[name] != splits[name]}
        assert moved <= machine & evaluated(splits) and {grown[name] for name in moved} <= {"train"}
        splits = grown
