"""Pairing sentences with translators' subtitles."""

import pytest

from how2.processing.text.cues import Cue
from how2.processing.text.sentences import split_sentences
from how2.processing.translation.pairing import pair_sentences
from how2.processing.translation.tracks import choose_tracks
from scripts import benchmark_translations as benchmark

ENGLISH = [
    Cue("Today we are going to make bread.", 10, 13),
    Cue("You need 500 grams of flour, some salt,", 14, 17),
    Cue("and a little warm water.", 17, 19),
    Cue("Is the oven hot?", 21, 22.5),
    Cue("Mix it all in a large bowl.", 24, 26.5),
    Cue("Knead the dough for ten minutes.", 27, 30),
    Cue("Then let it rest until tomorrow morning.", 32, 35.5),
]
PORTUGUESE = [
    "Hoje nós vamos fazer pão.",
    "Você precisa de 500 gramas de farinha. E de sal. E de água morna.",
    "O forno está quente?",
    "Misture tudo em uma tigela grande.",
    "Sove a massa por dez minutos.",
    "Depois deixe descansar até amanhã de manhã.",
]
TIMES = [(10.2, 13), (14.1, 19.2), (21, 22.4), (23.8, 26.5), (27.1, 30), (32, 35.7)]


def paired(cues, language="pt", delay=0, source=ENGLISH):
    cues = sorted(
        (Cue(text, start + delay, end + delay) for text, start, end in cues), key=lambda cue: cue.start
    )
    pairs = pair_sentences(split_sentences(source), cues, language)
    return [pair.text if pair and pair.confidence >= 0.8 else None for pair in pairs]


def track(texts=PORTUGUESE):
    return [(text, *span) for text, span in zip(texts, TIMES, strict=True) if text]


@pytest.mark.parametrize("delay", [0, 4.5, -7])
def test_a_split_sentence_is_whole_and_signs_and_credits_are_left_out(delay):
    extra = [("PADARIA DO JOÃO", 8, 10), ("DUAS HORAS DEPOIS", 30.3, 31.7), ("Tradução de Ana Lima", 37, 40)]
    assert paired(track() + extra, delay=delay) == PORTUGUESE


def test_a_cue_that_runs_past_a_sentences_end_is_cut_there():
    cues = [
        *track()[:3],
        (f"{PORTUGUESE[3]} Sove a", 23.8, 27.8),
        ("massa por dez minutos.", 27.8, 30),
        track()[5],
    ]
    assert paired(cues) == PORTUGUESE


def test_a_line_that_is_left_out_takes_no_neighbours_text():
    texts = [*PORTUGUESE[:2], None, *PORTUGUESE[3:]]
    assert paired(track(texts)) == texts


def test_two_sentences_that_were_joined_get_no_translation():
    cues = [*track()[:3], ("Misture tudo numa tigela e sove a massa por dez minutos.", 23.8, 30), track()[5]]
    assert paired(cues) == [*PORTUGUESE[:3], None, None, PORTUGUESE[5]]


def test_a_script_without_spaces_or_full_stops():
    texts = [
        "今天我们来做面包",
        "你需要500克面粉 一些盐和一点温水",
        "烤箱热了吗",
        "把它们放在大碗里搅拌",
        "揉面十分钟",
        "然后让它静置到明天早上",
    ]
    assert paired(track(texts), "zh") == texts


def test_a_transcript_without_times_is_paired_by_its_text():
    sentences = split_sentences(ENGLISH)
    for sentence in sentences:
        sentence.start = sentence.end = None
    pairs = pair_sentences(sentences, [Cue(*cue) for cue in track()], "pt")
    assert [pair.text for pair in pairs] == PORTUGUESE


def test_a_track_that_stops_early_or_has_no_words():
    assert paired(track()[:3]) == [*PORTUGUESE[:3], None, None, None]
    assert paired([("[música]", 10, 30)]) == [None] * 6


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (["pt-BR", "JA"], {"pt-BR": "pt-br", "JA": "jpn"}),
        (["pt-PT", "he", "de"], {"he": "iw"}),
        (["pt", "zh-CN"], {"pt": "pt-br", "zh-CN": "zh-hans"}),
        (["all"], {"pt-BR": "pt-br", "ja": "jpn", "he": "iw", "zh-Hans": "zh-hans", "es": "es-j3PyPqV-e1s"}),
    ],
)
def test_tracks_are_chosen_by_any_spelling_of_their_language(wanted, chosen):
    tags = [
        "en-GB",
        "pt-br",
        "jpn",
        "iw",
        "zh-hans",
        "es-j3PyPqV-e1s",
        "de.forced",
        "fr-en",
        "live_chat",
        "und",
        "",
    ]
    assert choose_tracks(tags, wanted, "en") == chosen


@pytest.mark.slow
def test_real_lessons_cued_again_and_edited(shared):
    videos = benchmark.how2_videos(shared / "data/how2-copy/data/val")[:40:2]
    counts = benchmark.measure(videos, "pt", benchmark.TRANSLATORS["edited, up to 6 s off"])["how2"]
    assert counts["right"] > 0.96 * counts["given"] and counts["covered"] > 0.8 * counts["words"]
