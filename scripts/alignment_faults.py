"""Plant known faults in the TIMIT talks, and count how well labels and word times survive them.

Half of a talk's sentences get a run of unspoken words at one edge. Each talk is aligned as it is, under real
music at 5 dB, through a telephone band, and with repeated words in that band; and also with another's text.
"""

from collections import defaultdict
from itertools import cycle

import numpy as np
from alignment_talks import read_truth, telephone, under_music

from how2.processing.media.audio import read_audio
from how2.records import Sentence, to_samples, to_seconds

MUSIC_DECIBELS = 5
# Seconds of the Sintel trailer in which nobody speaks.
SINTEL_MUSIC = [(1, 11.5), (21.5, 36), (44.5, 50)]
OPENINGS = [
    "Narrator:", "Maria Lopez:", "man off screen", "Laughter", "upbeat music", "Chapter three,", "sighs",
    "Speaking French", "Teacher -", "door slams", "Previously on the show", "Tom:", "whispering", "Part two:",
]  # fmt: skip
ENDINGS = [
    "Applause", "laughs", "Subtitles by the community", "Captions by Jane Miller", "phone rings", "inaudible",
    "www.example.org", "crowd cheering", "music", "Translated by Paul Green", "all rights reserved", "coughs",
]  # fmt: skip
# Such sentences come in any subtitles, and are the likeliest to fit by chance.
SHORT = ["Thank you.", "Okay.", "Yes.", "All right.", "I see.", "Oh no.", "Come on.", "Here we go.", "Hello."]
PLANTED_SHARE, REPEATED_SHARE = 0.5, 0.04
# Seconds by which a cue may be off.
CUE_ERROR = 0.4
# A clip that lacks more seconds of its speech at an edge has lost a sound.
LOST_SOUND = 0.03
PHRASE_WORDS, MIN_WORDS_TO_OMIT_FROM = 4, 8
# By outcome, where an omitted phrase begins: after two words; and after the first, or so that one is left.
PHRASE_PLACES = {"phrase kept": [2], "edge phrase kept": [1, -1 - PHRASE_WORDS]}


def with_repeats(samples, sentences, random):
    """Return the talk with some words said twice, as in conversation, and its words with their new times."""
    pieces, moved, position, shift = [], [], 0, 0.0
    for sentence in sentences:
        moved.append([])
        for number, word in enumerate(sentence):
            start, end = to_samples(word["start"]), to_samples(word["end"])
            repeated = bool(number) and random.random() < REPEATED_SHARE
            if repeated:
                pieces += [samples[position:end], samples[:1600]]
                position, shift = start, shift + to_seconds(end - start + 1600)
            # Either saying of a repeated word is right, so its times are not scored.
            times = {edge: np.nan if repeated else word[edge] + shift for edge in ("start", "end")}
            moved[-1].append(word | times)
    return np.concatenate([*pieces, samples[position:]]), moved


def conditions(samples, sentences, music, random):
    """Yield each condition's name, its samples and its true words."""
    yield "Clean", samples, sentences
    yield "Music at 5 dB", under_music(samples, music, MUSIC_DECIBELS, random), sentences
    yield "Telephone band", telephone(samples), sentences
    samples, sentences = with_repeats(samples, sentences, random)
    yield "Telephone band, repeats", telephone(samples), sentences


def cued(text, words, random):
    start, end = np.nanmin([each["start"] for each in words]), np.nanmax([each["end"] for each in words])
    start, end = np.array([start, end]) + random.uniform(-CUE_ERROR, CUE_ERROR, 2)
    return Sentence(id="", video_id="", text=text, start=max(start, 0), end=end)


def spoken_text(words):
    return " ".join(word["text"] for word in words).capitalize() + "."


def score_planted(aligner, samples, sentences, random, counts):
    """Align a talk with planted runs, and add to each list in `counts`."""
    given, runs = [], []
    for words in sentences:
        planted, opens = random.random() < PLANTED_SHARE, random.random() < 0.5
        before = random.choice(OPENINGS).split() if planted and opens else []
        after = random.choice(ENDINGS).split() if planted and not opens else []
        given.append(cued(" ".join([*before, spoken_text(words), *after]), words, random))
        runs.append((len(before), len(after)))
    aligned = aligner.align([samples], given).sentences
    for words, (before, after), found in zip(sentences, runs, aligned, strict=True):
        counts["kept"].append(kept := found.score >= 0.5)
        if not kept:
            continue
        label = range(len(found.words))[found.label]
        if before or after:
            counts["runs out"].append(label.start >= before and label.stop <= before + len(words))
        counts["lost word"].append(label.start > before or label.stop < before + len(words))
        counts["cut short"].append(
            found.start - words[0]["start"] > LOST_SOUND or words[-1]["end"] - found.end > LOST_SOUND
        )
        for position, true in enumerate(words, before):
            if (word := found.words[position]).start is not None:
                counts["errors"] += abs(word.start - true["start"]), abs(word.end - true["end"])


def score_mismatch(aligner, samples, sentences, other, random, counts):
    """Align a talk with those of another's sentences that it lacks, and with some short ones."""
    own = set(map(spoken_text, sentences))
    texts = [text for text in map(spoken_text, other) if text not in own] + list(random.choice(SHORT, 2))
    given = [
        cued(text, words, random) for text, words in zip(random.permutation(texts), sentences, strict=False)
    ]
    counts["wrong kept"] += [each.score >= 0.5 for each in aligner.align([samples], given).sentences]


def without_phrase(words, place):
    """Return the words less a phrase from this place on, which counts from the end if it is negative."""
    return words[:place] + words[place + PHRASE_WORDS :]


def phrases_kept(aligner, samples, sentences, random, places):
    """Align a talk whose longer sentences lack a phrase, and return whether each is kept.

    The sentences take turns with the `places` of the first word to leave out.
    """
    texts = [
        spoken_text(without_phrase(words, place) if len(words) >= MIN_WORDS_TO_OMIT_FROM else words)
        for words, place in zip(sentences, cycle(places))
    ]
    given = [cued(text, words, random) for text, words in zip(texts, sentences, strict=True)]
    found = zip(sentences, aligner.align([samples], given).sentences, strict=True)
    return [each.score >= 0.5 for words, each in found if len(words) >= MIN_WORDS_TO_OMIT_FROM]


def measure_faults(data, aligner_for, talks, rounds):
    """Return lists of outcomes by condition and kind. `aligner_for` gives the aligner of a speaker."""
    truth, counts = read_truth(data, "clean"), defaultdict(lambda: defaultdict(list))
    trailer = read_audio(data / "data" / "videos" / "sintel.mp3")
    music = np.concatenate([trailer[to_samples(start) : to_samples(end)] for start, end in SINTEL_MUSIC])
    for number, (speaker, true) in enumerate(list(truth.items())[:talks]):
        aligner, talk = aligner_for(speaker), read_audio(data / "data" / "talks" / "clean" / f"{speaker}.m4a")
        for turn in range(rounds):
            random = np.random.default_rng([0, number, turn])
            other = list(truth.values())[(number + 1 + turn % (len(truth) - 1)) % len(truth)]
            for name, samples, sentences in conditions(talk, true, music, random):
                score_planted(aligner, samples, sentences, random, counts[name])
                score_mismatch(aligner, samples, sentences, other, random, counts[name])
                if not turn:
                    randoms = random, np.random.default_rng(0)
                    for (kind, places), own in zip(PHRASE_PLACES.items(), randoms, strict=True):
                        counts[name][kind] += phrases_kept(aligner, samples, sentences, own, places)
    return counts
