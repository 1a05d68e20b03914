"""Pairing sentences with translators' subtitles."""

import numpy as np
import pytest

from how2.processing.text.cues import Cue
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.processing.translation.encoder import DEFAULT_MODEL, fetch_encoder, load_encoder
from how2.processing.translation.pairing import pair_sentences
from how2.processing.translation.phrases import join_phrases, split_phrases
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


OTHER_VIDEO = [
    "Hoje eu vou afinar o violão.",
    "Comece pela corda mais grave, que deve soar como a nota do afinador.",
    "Está ouvindo o som?",
    "Gire a tarraxa devagar para a direita.",
    "Toque a quinta casa outra vez.",
    "Por fim, confira todos os acordes da música.",
]


@pytest.fixture(params=[pytest.param(benchmark.encode, marks=pytest.mark.slow), None], ids=["model", "none"])
def encode(request):
    return request.param


def paired(cues, encode, language="pt", delay=0, sentences=None):
    cues = sorted(
        (Cue(text, start + delay, end + delay) for text, start, end in cues), key=lambda cue: cue.start
    )
    pairs = pair_sentences(sentences or split_sentences(ENGLISH), split_phrases(cues, language), encode)
    return [pair.text if pair and pair.confidence >= 0.8 else None for pair in pairs]


def track(texts=PORTUGUESE):
    return [(text, *span) for text, span in zip(texts, TIMES, strict=True) if text]


@pytest.mark.parametrize("delay", [0, 4.5, -7])
def test_a_split_sentence_is_whole_and_signs_and_credits_are_left_out(encode, delay):
    extra = [("PADARIA DO JOÃO", 8, 10), ("DUAS HORAS DEPOIS", 30.3, 31.7), ("Tradução de Ana Lima", 37, 40)]
    assert paired(track() + extra, encode, delay=delay) == PORTUGUESE


def test_a_cue_that_runs_past_a_sentences_end_is_cut_there(encode):
    cues = [
        *track()[:3],
        (f"{PORTUGUESE[3]} Sove a", 23.8, 27.8),
        ("massa por dez minutos.", 27.8, 30),
        track()[5],
    ]
    assert paired(cues, encode) == PORTUGUESE


def test_a_line_that_is_left_out_takes_no_neighbours_text(encode):
    texts = [*PORTUGUESE[:2], None, *PORTUGUESE[3:]]
    assert paired(track(texts), encode) == texts


def test_two_sentences_that_were_joined_get_no_translation(encode):
    cues = [*track()[:3], ("Misture tudo numa tigela e sove a massa por dez minutos.", 23.8, 30), track()[5]]
    assert paired(cues, encode) == [*PORTUGUESE[:3], None, None, PORTUGUESE[5]]


def test_a_script_without_spaces_or_full_stops(encode):
    texts = [
        "今天我们来做面包",
        "你需要500克面粉 一些盐和一点温水",
        "烤箱热了吗",
        "把它们放在大碗里搅拌",
        "揉面十分钟",
        "然后让它静置到明天早上",
    ]
    assert paired(track(texts), encode, "zh") == texts


def test_a_transcript_without_times_is_paired_by_its_text(encode):
    sentences = split_sentences(ENGLISH)
    for sentence in sentences:
        sentence.start = sentence.end = None
    pairs = pair_sentences(sentences, split_phrases([Cue(*cue) for cue in track()], "pt"), encode)
    assert [pair.text for pair in pairs] == PORTUGUESE


def test_a_track_that_stops_early_or_has_no_words(encode):
    assert paired(track()[:3], encode) == [*PORTUGUESE[:3], None, None, None]
    assert paired([("[música]", 10, 30)], encode) == [None] * 6


@pytest.mark.slow
def test_chinese_that_runs_behind_its_cues_is_cut_by_meaning():
    texts = [
        "今天我们来做面包",
        "你需要500克面粉 一些盐 和一点温水",
        "烤箱热了吗",
        "把它们放在大碗里 全部搅拌",
        "揉面团 要十分钟",
        "然后让它静置 直到明天早上",
    ]
    lines = ["今天我们来做面包", "你需要500克面粉", "一些盐", "和一点温水", "烤箱热了吗 把它们放在大碗里"]
    lines += ["全部搅拌 揉面团", "要十分钟 然后让它静置 直到明天早上"]
    cues = [cue._replace(text=line) for cue, line in zip(ENGLISH, lines, strict=True)]
    pairs = pair_sentences(split_sentences(ENGLISH), split_phrases(cues, "zh"), benchmark.encode)
    assert [pair.text for pair in pairs] == texts


@pytest.mark.slow
def test_another_videos_text_gets_no_pair_even_at_the_same_times():
    phrases = split_phrases([Cue(*cue) for cue in track(OTHER_VIDEO)], "pt")
    assert pair_sentences(split_sentences(ENGLISH), phrases, benchmark.encode) == [None] * 6


@pytest.mark.slow
def test_a_line_that_says_something_else_is_not_kept():
    texts = [*PORTUGUESE[:3], OTHER_VIDEO[3], *PORTUGUESE[4:]]
    assert paired(track(texts), benchmark.encode) == [*PORTUGUESE[:3], None, *PORTUGUESE[4:]]


@pytest.mark.parametrize(
    ("language", "lines", "text"),
    [
        ("ja", ["これは生地です\n粉を入れて", "混ぜます"], "これは生地です 粉を入れて 混ぜます"),
        ("ja", ["まず、\n粉を入れます。", "混ぜます。"], "まず、粉を入れます。混ぜます。"),
        ("zh", ["先放面粉", "再用 Python\n计算"], "先放面粉 再用 Python 计算"),
        ("ar", ["،360 يومًا", ".وهذا يكفي"], "360 يومًا، وهذا يكفي."),
    ],
)
def test_cues_and_lines_are_joined_as_their_script_needs(language, lines, text):
    cues = [Cue(line, 2 * number, 2 * number + 2) for number, line in enumerate(lines)]
    assert join_phrases(split_phrases(cues, language)) == text


def test_a_track_that_goes_on_long_after_the_text(encode):
    later = [(OTHER_VIDEO[number % 6], 40 + 3 * number, 43 + 3 * number) for number in range(60)]
    assert paired(track() + later, encode) == PORTUGUESE


def test_a_number_is_not_cut_at_its_comma():
    phrases = split_phrases([Cue("つまり、3万6，000日です", 0, 2)], "ja")
    assert [phrase.text.strip() for phrase in phrases] == ["つまり、", "3万6，000日です"]


@pytest.mark.slow
def test_the_encoder_agrees_with_transformers():
    transformers = pytest.importorskip("transformers")
    folder, texts = (
        fetch_encoder(DEFAULT_MODEL),
        ["揉面十分钟", "Knead the dough.", "Sove a massa bem.", "Mix it!"],
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    model = transformers.BertModel.from_pretrained(folder, num_hidden_layers=8)
    for text, ours in zip(texts, load_encoder(DEFAULT_MODEL)(texts), strict=True):
        theirs = model(tokenizer(text, return_tensors="pt").input_ids)[0][0, 1:-1].detach().numpy()
        np.testing.assert_allclose(ours, theirs / np.linalg.norm(theirs, axis=1, keepdims=True), atol=1e-3)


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


@pytest.fixture(scope="module")
def lessons(shared):
    """Held-out tracks of three lessons, in each of four languages."""
    tracks = benchmark.labelled_tracks(shared / "data/lessons", "test")
    return [each for each in tracks if each.lesson in ("vE6t0oGRXXh8", "vX29RjzKHsWU", "vhJzpU5qC3hs")]


@pytest.mark.slow
def test_real_tracks_are_paired_exactly(lessons, encode):
    outcomes = [benchmark.outcomes(track, encode) for track in lessons]
    assert len(lessons) == 12 and all(any(row[0] for row in rows) for rows in outcomes)
    exact, _, words = benchmark.shares([row for rows in outcomes for row in rows])
    assert exact > 0.97 and words > (0.8 if encode else 0.6)


@pytest.mark.slow
def test_a_neighbouring_lessons_track_gives_no_pair(lessons, encode):
    for track, other in zip(lessons[:4], lessons[4:8], strict=True):
        assert not any(row[0] for row in benchmark.outcomes(track._replace(cues=other.cues), encode))


@pytest.mark.slow
def test_an_interview_whose_cues_have_equal_times(shared, encode):
    english, french = (
        read_subtitles(shared / f"data/parallel/mammals.{code}.vtt").cues for code in ("en", "fr")
    )
    sentences = split_sentences(english)
    pairs = pair_sentences(sentences, split_phrases(french, "fr"), encode)
    kept = {each.text: pair.text for each, pair in zip(sentences, pairs, strict=True) if pair}
    assert kept["What is a mammal?"] == "Qu'est-ce qu'un mammifère?"
