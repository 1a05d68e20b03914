"""TextGrid and CTM."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lhotse import SupervisionSegment, SupervisionSet
from praatio.textgrid import openTextgrid

from how2.records import Word
from how2.tools.export.items import Interval
from how2.tools.export.textgrid import without_overlaps
from tests.export.exports import change, exported


def tiers(path, pauses=False):
    grid = openTextgrid(path, includeEmptyIntervals=pauses, reportingMode="error")
    assert grid.validate("error")
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in grid.tiers}


def test_praatio_reads_sentences_words_and_translations(workdir):
    assert tiers(exported("textgrid", workdir) / "train" / "knots.v2.TextGrid") == {
        "ids": [(0.5, 1.4, "knots.v2_0"), (4.1, 4.7, "knots.v2_3")],
        "sentences": [(0.5, 1.4, 'Tie the "bowline".'), (4.1, 4.7, "Pull tight!")],
        "words": [
            (0.55, 0.8, "Tie"),
            (0.85, 1.1, "the"),
            (1.15, 1.4, '"bowline".'),
            (4.15, 4.4, "Pull"),
            (4.45, 4.7, "tight!"),
        ],
        "sentences-pt": [(0.5, 1.4, "Dê o nó.")],
    }


def test_every_tier_covers_the_whole_video_as_praat_requires(workdir):
    for tier in tiers(exported("textgrid", workdir) / "train" / "knots.v2.TextGrid", pauses=True).values():
        assert [0, *(end for _, end, _ in tier)] == [*(start for start, _, _ in tier), 5.2]


def test_phones_have_a_tier_beside_that_of_their_words(workdir):
    first, second = Word("Tie", 0.55, 0.8), Word("Pull", 0.7, 0.95)
    first.pronounce("tie", [("T", 0), ("AY1", 0.1)])
    second.pronounce("pull", [("P", 0), ("UH1", 0.1), ("L", 0.2)])
    change(workdir.alignments, "knots.v2_0", words=[first])
    change(workdir.alignments, "knots.v2_3", words=[second])
    found = tiers(exported("textgrid", workdir) / "train" / "knots.v2.TextGrid")
    assert found["phones"] == [(0.55, 0.65, "T"), (0.65, 0.8, "AY1")]
    assert (found["words 2"], len(found["phones 2"])) == ([(0.7, 0.95, "Pull")], 3)


def test_official_times_make_a_textgrid_without_media(workdir):
    found = tiers(exported("textgrid", workdir) / "val" / "lost.TextGrid")
    assert (found["sentences"], found["words"]) == ([(0.5, 1.7, "Times but no media.")], [])


def test_official_sentences_that_overlap_keep_their_times(workdir):
    change(workdir.sentences, "official_1", start=1.5)
    found = tiers(exported("textgrid", workdir) / "dev5" / "official.TextGrid")
    assert found["ids"] == [(0.5, 2.0, "official_0")]
    assert found["ids 2"] == [(1.5, 3.1, "official_1")]
    assert found["sentences 2"] == [(1.5, 3.1, "Found again.")]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 10))))
def test_no_interval_is_lost_and_none_overlaps_in_its_tier(spans):
    intervals = [Interval(start / 4, (start + length) / 4, "x") for start, length in sorted(spans)]
    made = without_overlaps(intervals, lambda interval: interval[:2])
    assert sorted(each for tier in made for each in tier) == sorted(intervals)
    assert all(tier[n - 1].end <= tier[n].start for tier in made for n in range(1, len(tier)))


def test_ctm_has_a_sorted_line_per_word(workdir):
    assert (exported("ctm", workdir) / "train.ctm").read_text(encoding="utf-8").splitlines() == [
        "café 1 0.550 0.250 Grind",
        "café 1 0.850 0.250 the",
        "café 1 1.150 0.250 beans.",
        "knots.v2 1 0.550 0.250 Tie",
        "knots.v2 1 0.850 0.250 the",
        'knots.v2 1 1.150 0.250 "bowline".',
        "knots.v2 1 4.150 0.250 Pull",
        "knots.v2 1 4.450 0.250 tight!",
    ]


def test_lhotse_reads_the_ctm(workdir):
    segments = SupervisionSet([SupervisionSegment("official_1", "official", start=2.5, duration=0.7)])
    [segment] = segments.with_alignment_from_ctm(exported("ctm", workdir) / "dev5.ctm")
    words = [(word.symbol, word.start, word.end) for word in segment.alignment["word"]]
    assert words == [("Found", 2.55, pytest.approx(2.8)), ("again.", 2.85, pytest.approx(3.1))]


def test_a_word_that_was_not_found_is_given_no_time(workdir):
    words = [Word("Grind", 0.55, 0.8), Word("the", None, None), Word("beans.", 1.15, 1.4)]
    change(workdir.alignments, "café_0", words=words)
    found = tiers(exported("textgrid", workdir) / "train" / "café.TextGrid")
    assert found["words"] == [(0.55, 0.8, "Grind"), (1.15, 1.4, "beans.")]
    assert (exported("ctm", workdir) / "train.ctm").read_text(encoding="utf-8").count("café") == 2
