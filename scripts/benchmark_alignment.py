"""Print every accuracy figure of the aligner, so that a gain in one place cannot hide a loss in another.

usage: python scripts/benchmark_alignment.py [--data ../shared] [--size 1] [--part tuning] [--cross-validate]
       [--peer ctc] [--peer pocketsphinx] [--only TABLE]...

clips       Common Voice, learners and Switchboard: each clip alone, with its own text, with another of
            about its length and with its own less a phrase; and joined into talks in which every fourth
            cue is wrong
talks       word times in the TIMIT talks
phones      phone times in the TIMIT utterances
faults      the talks with planted faults, under music and by telephone
recordings  FLEURS, a tutorial in Hindi and English videos

--size is the share of the clips, talks and rounds to run. All of it takes about ten minutes on one core.
--part tuning is for choosing constants: it leaves out the languages, speakers and calls that are held out.
--cross-validate aligns each TIMIT speaker with a word-edge network fitted on the others. It needs torch.
"""

import argparse
import math
import re
import time
from collections import defaultdict
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from alignment_faults import MIN_WORDS_TO_OMIT_FROM, PHRASE_PLACES, measure_faults, without_phrase
from alignment_phones import print_phones
from alignment_sets import FITTING, HELD_OUT, TUNING, common_voice, learners, switchboard
from alignment_talks import CONDITIONS, pocketsphinx_words, print_accuracy, read_talk, timed_words
from threadpoolctl import threadpool_limits

from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.result import AlignerOptions
from how2.processing.media.audio import read_audio
from how2.records import Sentence, to_seconds

MIN_SCORE = 0.5
# A wrong text is one of this many others that are nearest in length.
NEAREST_TEXTS = 5
CLIPS_PER_TALK, WRONG_CUE_EVERY = 20, 4
# Each set's reader, and how often its talks are aligned: enough for about 300 wrong cues.
ENGLISH_SETS = {"Learners": (learners, 12), "Switchboard": (switchboard, 4)}
# Seconds by which a sentence may stick out of its own recording, or out of a video's rough cues.
CLIP_SLACK, CUE_SLACK = 0.15, 8.0
TALKS, ROUNDS = 8, 4
CLIP_COLUMNS = {
    "whole": "Alone: kept whole",
    "wrong": "Wrong kept",
    "talk whole": "In talks: kept whole",
    "talk wrong": "Wrong kept",
    "lost word": "Kept, less a word",
    "phrase kept": "Kept, lacking a phrase",
    "edge phrase kept": "Lacking one near an edge",
}
FAULT_COLUMNS = {
    "kept": "Right sentences kept",
    "runs out": "Planted runs out",
    "lost word": "Kept, less a word",
    "cut short": "Clips cut short",
    "wrong kept": "Wrong ones kept",
    "phrase kept": "Kept, lacking a phrase",
    "edge phrase kept": "Lacking one near an edge",
}
VIDEOS = {
    "languages/hi/basic-commands.mp3": "hi",
    **dict.fromkeys(
        ["languages/en/basic-commands.mp3", "videos/easy-checks.mp4", "videos/keyboard.mp4"], "en"
    ),
    **dict.fromkeys(["videos/caption-demo.webm", "videos/manifesto.mp4", "videos/friday.mp4"], "en"),
    "videos/sintel.mp3": "en",
}


@cache
def aligner_of(language, name="gmm"):
    return load_aligner(AlignerOptions(aligner=name, language=language))


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*headings):
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))


def shares(counts, columns):
    return [f"{np.mean(counts[name]):.1%}" if counts[name] else "" for name in columns]


def sentence(text, start=None, end=None):
    return Sentence(id="", video_id="", text=text, start=start, end=end)


def is_kept(aligner, samples, text):
    return aligner.align([samples], [sentence(text)]).sentences[0].score >= MIN_SCORE


def is_whole(found):
    return found.words[found.label] == found.words


def wrong_text(recording, others, random):
    texts = [each.text for each in others if each.text.lower() != recording.text.lower()]
    return str(
        random.choice(sorted(texts, key=lambda text: abs(len(text) - len(recording.text)))[:NEAREST_TEXTS])
    )


def without_fillers(text):
    """Return a turn as a subtitler would write it: without fillers, and with a repeated word only once."""
    return " ".join(word for word, _ in groupby(re.sub(r"\b(uh|um|you know)\b", "", text).split()))


def count_right(found, recording, start, counts, prefix=""):
    """Add the outcome of a recording's own text, which lies `start` seconds into what was aligned."""
    end, kept = start + to_seconds(len(recording.samples)), found.score >= MIN_SCORE
    in_place = kept and start - CLIP_SLACK <= found.start and found.end <= end + CLIP_SLACK
    counts[f"{prefix}whole"].append(in_place and is_whole(found))
    counts["lost word"] += [not is_whole(found)] * kept
    for word, (_, *true) in zip(found.words, recording.words, strict=False):
        counts[f"{prefix}words"].append(is_timed := kept and word.start is not None)
        if is_timed:
            counts[f"{prefix}errors"] += abs(word.start - start - true[0]), abs(word.end - start - true[1])


def measure_clips(recordings, others, rounds=1):
    """Return lists of outcomes by kind, for recordings in one language. Wrong texts are from `others`.

    Each talk is aligned `rounds` times, with the wrong cues in other places.
    """
    aligner, counts, random = aligner_of(recordings[0].language), defaultdict(list), np.random.default_rng(0)
    for each in recordings:
        samples, started = each.samples, time.process_time()
        count_right(aligner.align([samples], [sentence(each.text)]).sentences[0], each, 0, counts)
        counts["cost"].append((to_seconds(len(samples)), time.process_time() - started))
        counts["wrong"].append(is_kept(aligner, samples, wrong_text(each, others, random)))
        if each.words and (tidy := without_fillers(each.text)) not in ("", each.text):
            counts["tidy"].append(is_kept(aligner, samples, tidy))
        if len(words := each.text.split()) >= MIN_WORDS_TO_OMIT_FROM:
            for kind, places in PHRASE_PLACES.items():
                for text in (" ".join(without_phrase(words, place)) for place in places):
                    counts[kind].append(is_kept(aligner, samples, text))
    for talk in np.array_split(recordings, math.ceil(len(recordings) / CLIPS_PER_TALK)):
        order = random.permutation(len(talk))
        absent = [each for each in others if each.text not in {own.text for own in talk}]
        for turn in range(rounds):
            texts = [
                wrong_text(each, absent, random)
                if place % WRONG_CUE_EVERY == turn % WRONG_CUE_EVERY
                else each.text
                for each, place in zip(talk, order, strict=True)
            ]
            count_talk(aligner, talk, texts, counts)
    return counts


def count_talk(aligner, talk, texts, counts):
    """Add the outcomes of recordings that are joined into a talk, with a right or wrong text for each."""
    edges = np.cumsum([0, *(to_seconds(len(each.samples)) for each in talk)])
    result = aligner.align([each.samples for each in talk], list(map(sentence, texts, edges, edges[1:])))
    for found, each, start, text in zip(result.sentences, talk, edges, texts, strict=False):
        if text == each.text:
            count_right(found, each, start, counts, "talk ")
        else:
            counts["talk wrong"].append(found.score >= MIN_SCORE)


def sample(recordings, size):
    """Return an evenly spaced share of the recordings."""
    count = math.ceil(size * len(recordings))
    return [recordings[number * len(recordings) // count] for number in range(count)]


def print_clips(options):
    print_head("Speech", "Part", "Clips", *CLIP_COLUMNS.values())
    totals = defaultdict(lambda: defaultdict(list))
    for locale, group in groupby(common_voice(options.data), lambda each: each.group):
        everything = list(group)
        own = [each for each in everything if each.part != FITTING]
        if options.part in (None, part := own[0].part):
            counts = measure_clips(sample(own, options.size), everything)
            print_row(locale, part, len(counts["whole"]), *shares(counts, CLIP_COLUMNS))
            for name, outcomes in counts.items():
                totals["Common Voice", part][name] += outcomes
    for name, (read, rounds) in ENGLISH_SETS.items():
        everything, part = list(read(options.data)), options.part or HELD_OUT
        own = [each for each in everything if each.part == part]
        totals[name, part] = measure_clips(sample(own, options.size), everything, rounds)
    for names, counts in sorted(totals.items()):
        print_row(*names, len(counts["whole"]), *shares(counts, CLIP_COLUMNS))
    print_head("Switchboard", "Words kept", "Mean error, ms", "Median")
    for name, prefix in {"Alone": "", "In talks": "talk "}.items():
        counts = totals["Switchboard", options.part or HELD_OUT]
        errors = 1000 * np.array(counts[f"{prefix}errors"])
        print_row(
            name, *shares(counts, [f"{prefix}words"]), f"{errors.mean():.1f}", f"{np.median(errors):.1f}"
        )
    print(f"\nOf the turns whose text lacks fillers or repeats, {np.mean(counts['tidy']):.1%} are kept.")
    audio, cpu = np.sum(totals["Common Voice", options.part or HELD_OUT]["cost"], axis=0)
    print(f"Common Voice's clips are aligned one by one at {audio / cpu:.0f} times real time.")


def print_talks(options):
    aligners = {
        "gmm": lambda speaker, *talk: timed_words(options.aligner_for(speaker).align([talk[0]], talk[1])),
        "ctc": lambda _, *talk: timed_words(aligner_of("en", "ctc").align([talk[0]], talk[1])),
        "pocketsphinx": lambda _, *talk: pocketsphinx_words(*talk)[0],
    }
    found = {name: defaultdict(dict) for name in ("gmm", *options.peer)}
    for condition in CONDITIONS:
        for media in sample(sorted(options.data.glob(f"data/talks/{condition}/*.m4a")), options.size):
            for name, words in found.items():
                words[condition][media.stem] = aligners[name](
                    media.stem, *read_talk(media, rough=name == "gmm")
                )
    print()
    print_accuracy(options.data, found)


def print_faults(options):
    print_head("Talks", *FAULT_COLUMNS.values(), "Error, ms")
    rounds = math.ceil(options.size * ROUNDS)
    for name, counts in measure_faults(options.data, options.aligner_for, TALKS, rounds).items():
        print_row(name, *shares(counts, FAULT_COLUMNS), f"{1000 * np.nanmean(counts['errors']):.1f}")


def print_recordings(options):
    print_head("Recording", "Sentences", "Kept and in place", "Kept with the words shuffled")
    talks = {}
    for language in ("de", "en", "es", "fr"):
        files = sorted(options.data.glob(f"data/languages/{language}/fleurs-*.ogg"))
        clips = [read_audio(each) for each in files]
        edges = np.cumsum([0, *(to_seconds(len(each)) for each in clips)])
        texts = [each.with_suffix(".txt").read_text("utf-8").strip() for each in files]
        talks[f"FLEURS, {language}"] = (
            language,
            np.concatenate(clips),
            list(map(sentence, texts, edges, edges[1:])),
            CLIP_SLACK,
        )
    for name, language in VIDEOS.items():
        talks[name] = language, *read_talk(options.data / "data" / name, True, language), CUE_SLACK
    for name, (language, samples, given, slack) in talks.items():
        random, aligner = np.random.default_rng(0), aligner_of(language)
        right = [
            found.score >= MIN_SCORE and cue.start - slack <= found.start and found.end <= cue.end + slack
            for cue, found in zip(given, aligner.align([samples], given).sentences, strict=True)
        ]
        shuffled = [
            sentence(" ".join(random.permutation(each.text.split())), each.start, each.end) for each in given
        ]
        wrong = [each.score >= MIN_SCORE for each in aligner.align([samples], shuffled).sentences]
        print_row(name, len(given), f"{np.mean(right):.1%}", f"{np.mean(wrong):.1%}")


TABLES = {
    "clips": print_clips,
    "talks": print_talks,
    "phones": print_phones,
    "faults": print_faults,
    "recordings": print_recordings,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--size", type=float, default=1)
    parser.add_argument("--part", choices=[TUNING, HELD_OUT])
    parser.add_argument("--cross-validate", action="store_true")
    parser.add_argument("--peer", action="append", default=[], choices=["ctc", "pocketsphinx"])
    parser.add_argument("--only", action="append", choices=TABLES)
    options = parser.parse_args()
    if not (options.data / "data" / "talks").is_dir():
        parser.error(f"{options.data} has no data/talks")
    if not 0 < options.size <= 1:
        parser.error("--size is a share, above 0 and at most 1")
    options.aligner_for = lambda speaker: aligner_of("en")
    if options.cross_validate:
        from fit_boundaries import held_out_aligners

        options.aligner_for = held_out_aligners(options.data).get
    with threadpool_limits(1):
        for name in options.only or TABLES:
            TABLES[name](options)


if __name__ == "__main__":
    main()
