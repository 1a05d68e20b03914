"""Phone times, stress and spoken forms."""

import shutil

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import how2
from how2.processing.alignment.english.pronouncer import listed_pronunciations
from how2.processing.alignment.gmm import boundaries
from how2.records import Phone, Word
from tests.alignment.checks import RATE, clip, times
from tests.alignment.synthesis import RATE as SYNTHESIS_RATE
from tests.alignment.synthesis import speak
from tests.commands import how2 as run
from tests.commands import rows


@pytest.fixture(scope="module")
def aligned(talk):
    return how2.align(talk.samples, talk.texts)


def labels(word):
    return " ".join(phone.text for phone in word.phones)


def assert_filled(word):
    edges = [word.start, *(time for phone in word.phones for time in (phone.start, phone.end)), word.end]
    assert word.phones and edges[::2] == edges[1::2]
    assert all(phone.start < phone.end for phone in word.phones)


@given(st.integers(5, 400), st.lists(st.floats(-0.2, 0.6), min_size=1, max_size=5))
def test_phones_fill_their_word_wherever_their_edges_were_put(milliseconds, starts):
    word = Word("x", 61.237, round(61.237 + milliseconds / 1000, 3))
    word.pronounce("x", [("AH0", start) for start in starts])
    assert_filled(word)
    assert len(word.phones) == len(starts)


def test_a_word_is_stored_with_only_what_it_has():
    stored = b'{"text":"3,","start":1.0,"end":1.3,"spoken":"three","phones":"TH 90 R 135 IY1"}'
    word = msgspec.json.decode(stored, type=Word)
    assert word.phones == [Phone("TH", 1.0, 1.09), Phone("R", 1.09, 1.135), Phone("IY1", 1.135, 1.3)]
    assert (word.spoken, msgspec.json.encode(word)) == ("three", stored)
    stored = b'{"text":"3,","start":1.0,"end":1.3}'
    word = msgspec.json.decode(stored, type=Word)
    assert (word.phones, word.spoken, msgspec.json.encode(word)) == ([], None, stored)


@pytest.mark.slow
def test_every_word_that_is_found_has_the_phones_of_what_was_said(aligned):
    words = {word.text: word for word in aligned.words}
    for word in aligned.words:
        if word.start is not None:
            assert_filled(word)
    assert (words["Qx"].phones, words["Qx"].spoken) == ([], None)
    assert (words["taxes."].spoken, labels(words["taxes."])) == ("taxes", "T AE1 K S IH0 Z")
    assert (words["7:45"].spoken, words["HDMI"].spoken) == ("quarter to eight", "h d m i")
    assert words["$43,000"].spoken == "forty three thousand dollars"
    assert labels(words["21st"]) == "T W EH1 N T IY0 F ER1 S T"
    truck = [phone.arpabet for phone in listed_pronunciations("truck")[0]]
    assert labels(words["truck"]).split() == truck


@pytest.mark.slow
def test_fricatives_lie_where_the_sound_hisses(talk, aligned):
    def crossings(*names):
        phones = [phone for word in aligned.words for phone in word.phones if phone.text in names]
        return [np.mean(np.diff(clip(talk, each.start, each.end) > 0)) for each in phones]

    assert np.percentile(crossings("S", "SH"), 10) > np.percentile(crossings("AA1", "AE1", "EH1", "AY1"), 90)


@pytest.mark.slow
def test_a_pause_inside_a_written_word_is_no_phone(talk, aligned):
    price = next(word for word in aligned.words if word.text == "$43,000")
    cut = round([phone for phone in price.phones if phone.text == "D"][-1].start * RATE)
    end = round((talk.rows[0].span[1] + 0.3) * RATE)
    quiet = np.random.default_rng(0).normal(0, 10, RATE // 2).astype(np.int16)
    samples = np.concatenate([talk.samples[:cut], quiet, talk.samples[cut:end]])
    price = next(word for word in how2.align(samples, talk.texts[0]).words if word.text == "$43,000")
    [pause] = [phone for phone in price.phones if phone.text == "sil"]
    assert (pause.start, pause.end) == pytest.approx((cut / RATE, cut / RATE + 0.5), abs=0.08)
    assert_filled(price)


@pytest.mark.slow
def test_another_language_has_its_own_ipa_and_spoken_forms():
    samples, _ = speak("de", ["Die Bücher kosten zwölf Euro fünfzig.", "Heute ist der dritte Mai."])
    written = ["Die Bücher kosten 12,50 €.", "Heute ist der 3. Mai."]
    result = how2.align(samples, written, SYNTHESIS_RATE, language="de")
    said = " ".join(word.spoken for word in result.words)
    assert said == "die bücher kosten zwölf euro fünfzig heute ist der dritte mai"
    assert (labels(result.words[1]), labels(result.words[3])) == ("b yː ç ɐ", "ts v œ l f")
    for word in result.words:
        assert_filled(word)


@pytest.mark.slow
def test_without_refining_the_edge_network_is_not_read(talk, aligned, monkeypatch, tmp_path):
    monkeypatch.setattr(boundaries, "WEIGHTS", tmp_path / "absent.npz")
    plain = how2.align(talk.samples, talk.texts, refine_edges=False)
    assert 0.002 < np.nanmean(abs(times(plain) - times(aligned))) < 0.03
    assert [*map(labels, plain.words)] == [*map(labels, aligned.words)]


@pytest.mark.slow
def test_the_phone_set_changes_and_changes_back(talk, tmp_path):
    (source := tmp_path / "source").mkdir()
    shutil.copy(talk.media, source / "talk.opus")
    (source / "talk.txt").write_text("\n".join(talk.texts), "utf-8")
    work = tmp_path / "work"
    run("fetch", source, "-w", work, "-j", 1)
    run("segment", "-w", work, "-j", 1)
    run("align", "-w", work, "-j", 1)
    manifest = work / "manifests" / "alignments.jsonl"
    first = manifest.read_bytes()
    run("align", "-w", work, "-j", 1, "--phone-set", "ipa")
    words = [msgspec.convert(word, Word) for row in rows(work, "alignments") for word in row["words"]]
    assert next(labels(word) for word in words if word.text == "taxes.") == "t ˈæ k s ɪ z"
    assert all(labels(word) == labels(word).lower() for word in words)
    run("align", "-w", work, "-j", 1, "--phone-set", "arpabet")
    assert manifest.read_bytes() == first
