"""Measure how well sentences are paired with translators' subtitles, beside giving each cue to a sentence.

    python -m scripts.benchmark_translations DATA [--half tuning]

DATA holds how2-copy/data/val and parallel/. Their true pairs are cued again, each language on its own, and
the translation is changed as translators change it. The scores in pairing.py were chosen on How2's
odd-numbered videos, the `tuning` half, and the default is the other half.
"""

import argparse
import random
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from how2.common.console import table
from how2.processing.decisions.quotes import letters
from how2.processing.text.cues import Cue
from how2.processing.text.sentences import split_sentences
from how2.processing.text.subtitles import read_subtitles
from how2.processing.translation.pairing import pair_sentences
from how2.stages.segment import SegmentSettings

SIGNS = ["CUIDADO: TINTA FRESCA", "Parte 2", "Escola de Culinária de São Paulo", "Legendas: Comunidade Amara"]


class Line(NamedTuple):
    source: str
    translation: str
    start: float
    end: float


class Translator(NamedTuple):
    """The shares of sentences that get each change, and the largest delay and jitter in seconds."""

    split: float = 0
    join: float = 0
    condense: float = 0
    leave_out: float = 0
    sign: float = 0
    delay: float = 0
    jitter: float = 0.2
    drift: float = 0


TRANSLATORS = {
    "cued apart": Translator(),
    "edited": Translator(0.15, 0.04, 0.15, 0.03, 0.03, 0, 0.4),
    "edited, up to 6 s off": Translator(0.15, 0.04, 0.15, 0.03, 0.03, 6, 0.4, 0.01),
    "edited heavily": Translator(0.3, 0.1, 0.4, 0.08, 0.08, 6, 0.8, 0.04),
}


def how2_videos(folder):
    texts = [dict(line.split(" ", 1) for line in lines(folder / f"text.id.{code}")) for code in ("en", "pt")]
    videos = defaultdict(list)
    for name, video, start, end in map(str.split, lines(folder / "segments")):
        videos[video].append(Line(texts[0][name], texts[1][name], float(start), float(end)))
    return [sorted(each, key=lambda line: line.start) for each in videos.values()]


def lines(path):
    return path.read_text("utf-8").splitlines()


def interviews(folder):
    """Their cues have equal times, so the true pairs are the cues within each sentence."""
    for path in sorted(folder.glob("*.en.vtt")):
        french = read_subtitles(path.with_name(path.name.replace(".en.", ".fr."))).cues
        video = []
        for sentence in split_sentences(read_subtitles(path).cues):
            inside = [
                cue for cue in french if sentence.start - 0.1 < cue.start < cue.end < sentence.end + 0.1
            ]
            if inside and abs(inside[0].start - sentence.start) + abs(inside[-1].end - sentence.end) < 0.2:
                text = " ".join(" ".join(cue.text.split()) for cue in inside)
                video.append(Line(sentence.text, text, sentence.start, sentence.end))
        yield video


def timed(text, start, end):
    """Return (word, start, end) at an even pace."""
    words, position, pace = [], 0, (end - start) / (len(text) + 1)
    for word in text.split():
        words.append((word, start + position * pace, start + (position + len(word) + 1) * pace))
        position += len(word) + 1
    return words


def cued(sentences, chance, jitter, delay=0.0, drift=0.0):
    """Return cues of at most two lines. Half of the subtitlers let a cue run on past a sentence's end."""
    cues, held, limit, runs_on = [], [], chance.randint(45, 84), chance.random() < 0.5

    def flush():
        if held:
            start, end = (
                time * (1 + drift) + delay + chance.gauss(0, jitter) for time in (held[0][1], held[-1][2])
            )
            start = max(start, cues[-1].end if cues else 0)
            cues.append(Cue(" ".join(word for word, _, _ in held), start, max(end, start + 0.5)))
            held.clear()

    for words in sentences:
        for word in words:
            length = sum(len(each) + 1 for each, _, _ in held)
            after_comma = held and held[-1][0].endswith(",") and length > limit / 2
            if length + len(word[0]) > limit or after_comma or (held and word[1] - held[-1][2] > 1):
                flush()
            held.append(word)
        if not runs_on or chance.random() < 0.5:
            flush()
    flush()
    return cues


def translated(video, translator, chance):
    """Return the translator's cues, and each line's true translation, or None if it has none of its own."""
    sentences, truth, joined = [], [], False
    for line in video:
        words = line.translation.split()
        if not joined and chance.random() < translator.leave_out:
            truth.append(None)
            continue
        if chance.random() < translator.condense:
            words = [
                word for at, word in enumerate(words) if at in (0, len(words) - 1) or chance.random() > 0.3
            ]
        if chance.random() < translator.split:
            for at in [at for at, word in enumerate(words[:-1]) if word.endswith(",")][:2]:
                words[at], words[at + 1] = f"{words[at][:-1]}.", words[at + 1].capitalize()
        # Joined sentences count as having no translations of their own, even if cut at the joint.
        is_second, joined = joined, not joined and line is not video[-1] and chance.random() < translator.join
        if joined:
            words[-1] = words[-1].rstrip(".?!") + chance.choice([",", " e"])
        truth.append(None if joined or is_second else " ".join(words))
        if is_second:
            sentences[-1] += timed(" ".join([words[0].lower(), *words[1:]]), line.start, line.end)
        else:
            sentences.append(timed(" ".join(words), line.start, line.end))
    delay, drift = (chance.uniform(-most, most) for most in (translator.delay, translator.drift))
    cues = cued(sentences, chance, translator.jitter, delay, drift)
    for cue in list(cues):
        if (cue is cues[-1] and translator.sign) or (
            cue.text[-1] in ".?!" and chance.random() < translator.sign
        ):
            cues.insert(cues.index(cue) + 1, Cue(chance.choice(SIGNS), cue.end, cue.end + 1.5))
    return cues, truth


def by_overlap(sentences, cues):
    def best(cue):
        return max(sentences, key=lambda each: min(each.end, cue.end) - max(each.start, cue.start)).id

    texts = {name: " ".join(cue.text for cue in group) for name, group in groupby(cues, best)}
    return [texts.get(sentence.id) for sentence in sentences]


def measure(videos, language, translator, seed=0, mismatched=False, untimed=False):
    """Return each method's counts of words and pairs. Sentences that are no true line are passed over."""
    counts, chance = defaultdict(Counter), random.Random(seed)
    for number, video in enumerate(videos):
        video = [line._replace(start=line.start + 10, end=line.end + 10) for line in video]
        source = cued([timed(line.source, line.start, line.end) for line in video], chance, 0.2)
        cues, truth = translated(videos[number - 1] if mismatched else video, translator, chance)
        sentences = split_sentences(source)
        given = {"overlap": by_overlap(sentences, cues)}
        for sentence in sentences if untimed else ():
            sentence.start = sentence.end = None
        least = SegmentSettings().min_pair_confidence
        pairs = pair_sentences(sentences, cues, language)
        given["how2"] = [pair.text if pair and pair.confidence >= least else None for pair in pairs]
        right = defaultdict(set)
        for line, text in zip(video, [None] * len(video) if mismatched else truth, strict=True):
            right[letters(line.source)].add(letters(text or ""))
        for method, texts in given.items():
            for sentence, text in zip(sentences, texts, strict=True):
                if known := right.get(letters(sentence.text)):
                    words, is_right = len(sentence.text.split()), bool(text) and letters(text) in known
                    counts[method].update(
                        words=words, covered=words * bool(text), given=bool(text), right=is_right
                    )
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["tuning", "test"], default="test")
    arguments = parser.parse_args()
    how2 = how2_videos(arguments.data / "how2-copy/data/val")[arguments.half == "tuning" :: 2]
    french = list(interviews(arguments.data / "parallel")) * 10
    runs = {f"How2, {name}": measure(how2, "pt", each) for name, each in TRANSLATORS.items()}
    runs["How2, edited, no source times"] = measure(how2, "pt", TRANSLATORS["edited"], untimed=True)
    runs["How2, another video's track"] = measure(how2, "pt", Translator(), mismatched=True)
    runs |= {f"Interviews, {name}": measure(french, "fr", each) for name, each in TRANSLATORS.items()}
    rows = [("", "pairs", "right", "words covered", "overlap: right", "words covered")]
    for name, counts in runs.items():
        shares = [
            f"{share:.1%}"
            for each in (counts["how2"], counts["overlap"])
            for share in (each["right"] / max(each["given"], 1), each["covered"] / each["words"])
        ]
        rows.append((name, counts["how2"]["given"], *shares))
    print(table(rows, "<>>>>>"))


if __name__ == "__main__":
    main()
