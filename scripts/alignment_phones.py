"""Read TIMIT's transcriptions, and measure the aligner's phones against them."""

from collections import defaultdict

import numpy as np
from rapidfuzz.distance import Levenshtein

from how2.processing.alignment.aligners import load_aligner
from how2.processing.alignment.phones import SPEECH_PHONES
from how2.processing.alignment.result import AlignerOptions
from how2.processing.media.wav import read_wav
from how2.records import Sentence, to_seconds

# TIMIT's own phones, as CMUdict's.
FOLDED = {
    "ax": "ah", "ax-h": "ah", "ix": "ih", "axr": "er", "ux": "uw", "el": "l", "em": "m", "en": "n",
    "nx": "n", "eng": "ng", "hv": "hh", "dx": "d", "bcl": "b", "dcl": "d", "gcl": "g", "pcl": "p",
    "tcl": "t", "kcl": "k",
}  # fmt: skip


def timit_speakers(data):
    return sorted({path.parent for path in data.glob("data/timit/*/*.phn")})


def read_spans(path):
    """Return the start and the end in seconds, and the label, of each line of a .wrd or .phn file."""
    rows = map(str.split, path.read_text().splitlines())
    return [(to_seconds(int(start)), to_seconds(int(end)), label) for start, end, label in rows]


def read_phones(path):
    """Return a .phn file's spans with CMUdict's labels, or else SIL. A closure and its release are one."""
    phones, before = [], ""
    for start, end, label in read_spans(path):
        name = FOLDED.get(label, label).upper()
        is_release = before.endswith("cl") and label in (before[0], "ch", "jh")
        phones.append(
            (phones.pop()[0] if is_release else start, end, name if name in SPEECH_PHONES else "SIL")
        )
        before = label
    return phones


def measure_phones(data, aligner_for):
    """Return whether each of the transcribers' phones is matched, and the errors of those phones' edges.

    Each utterance is aligned alone, by the aligner that `aligner_for` gives for its speaker's name. Phones
    are paired by edit distance, without their stress.
    """
    counts = defaultdict(list)
    for speaker in timit_speakers(data):
        for path in sorted(speaker.glob("*.wav")):
            words = read_spans(path.with_suffix(".wrd"))
            sentence = Sentence(id="", video_id="", text=" ".join(word for *_, word in words))
            aligned = aligner_for(speaker.name).align([read_wav(path)], [sentence])
            found = [phone for word in aligned.words for phone in word.phones]
            true = [phone for phone in read_phones(path.with_suffix(".phn")) if phone[2] != "SIL"]
            edits = Levenshtein.editops(
                [name for *_, name in true], [each.text.rstrip("012") for each in found]
            )
            pairs = [
                (true[a + k], found[b + k]) for a, b, size in edits.as_matching_blocks() for k in range(size)
            ]
            counts["matched"] += [True] * len(pairs) + [False] * (len(true) - len(pairs))
            for kind, matched in {"phones": pairs, "words": zip(words, aligned.words, strict=True)}.items():
                counts[kind] += [
                    abs(error)
                    for (start, end, _), guess in matched
                    if guess.start is not None
                    for error in (guess.start - start, guess.end - end)
                ]
    return counts


def print_phones(options):
    """Print the accuracy of phones on TIMIT, given a benchmark's `data` and `aligner_for`."""
    unrefined = load_aligner(AlignerOptions(refine_edges=False))
    print("\n| Edges | Phones | Matched | Mean error, ms | Median | Within 20 ms | Words' mean error, ms |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for edges, aligner_for in {"Refined": options.aligner_for, "Not refined": lambda _: unrefined}.items():
        counts = measure_phones(options.data, aligner_for)
        phones, words = 1000 * np.array(counts["phones"]), 1000 * np.array(counts["words"])
        print(
            f"| {edges} | {len(counts['matched'])} | {np.mean(counts['matched']):.1%} | {phones.mean():.1f} "
            f"| {np.median(phones):.1f} | {np.mean(phones <= 20):.1%} | {words.mean():.1f} |"
        )
