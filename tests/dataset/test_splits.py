import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from how2.processing.dataset.splits import assign, signature, similar_groups

PAPER = {"train": 13_168, "val": 150, "test": 175, "held": 169}


def singles(start, stop):
    return [[f"v{number}"] for number in range(start, stop)]


def test_the_papers_corpus_gets_the_papers_splits():
    assert Counter(assign(singles(0, 13_662), PAPER, {}).values()) == PAPER


def test_a_small_corpus_still_has_something_to_evaluate_on():
    assert Counter(assign(singles(0, 6), PAPER, {}).values()) == {"train": 4, "val": 1, "test": 1}
    assert set(assign(singles(0, 2), PAPER, {}).values()) == {"train"}


@given(st.lists(st.integers(1, 400), min_size=1, max_size=4))
def test_splits_stick_and_keep_their_proportions_as_the_corpus_grows(batches):
    splits = {}
    for batch in batches:
        grown = assign(singles(0, len(splits) + batch), PAPER, splits)
        assert splits.items() <= grown.items()
        splits = grown
    assert abs(Counter(splits.values())["test"] - len(splits) * 175 / 13_662) <= 1


def test_a_reupload_follows_its_original():
    assert assign([*singles(0, 9), ["new", "old"]], PAPER, {"old": "held"})["new"] == "held"


def test_reuploads_are_found_and_shared_stock_phrases_are_not_enough():
    chance = random.Random(1)
    words = [f"w{number}" for number in range(2000)]
    greeting = chance.choices(words, k=30)
    texts = {f"v{number}": greeting + chance.choices(words, k=200) for number in range(500)}
    for number in range(50):
        # A new ending, and one word in twenty misheard.
        copy = texts[f"v{number}"][:-10] + chance.choices(words, k=10)
        texts[f"copy{number}"] = [chance.choice(words) if chance.random() < 0.05 else word for word in copy]
    found = [
        sorted(group) for group in similar_groups({name: signature(text) for name, text in texts.items()})
    ]
    assert sorted(group for group in found if len(group) > 1) == sorted(
        [f"copy{n}", f"v{n}"] for n in range(50)
    )
