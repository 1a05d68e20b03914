"""Read Praat's TextGrids and ELAN's files, and choose the tiers that hold what is said."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from how2.processing.text.cues import Cue, TranscriptCues, cue_from_pieces, fill_times
from how2.processing.text.language import foreign_language
from how2.processing.text.readers.corpora import SILENCES, are_phones
from how2.processing.text.writing import is_punctuated, is_unspaced, share

# Words with a pause of this many seconds between them go into different cues.
_PAUSE_SECONDS = 0.5
# A tier annotates another if it has this share of the other's boundaries.
_MIN_SHARED_BOUNDARIES = 0.8

# What a tier's name says of its content, from the most wanted to the unwanted.
_UTTERANCES, _UNKNOWN, _WORDS, _UNSPOKEN = range(4)
_TIER_WORDS = {
    # Toolbox's markers and WebMAUS's tiers count only in their own case, as "MB" may be a speaker.
    _UTTERANCES: r"(?i:sentences?|utterances?|utts?|text|transcri(?:pt|ption)s?|ortho(?:graph(?:y|ic))?"
    r"|phrases?|speech|turns?)|tx|txt|trs|TRN",
    _WORDS: r"(?i:words?|wrd|tokens?)|ORT(?:-MAUS?)?",
    _UNSPOKEN: r"(?i:phon(?:es?|emes?|etics?)|phn|ipa|syll(?:ables?)?|tones?|tobi|transl(?:ations?)?"
    r"|gloss(?:es)?|morph(?:emes?|s)?|pos|notes?|comments?|gestures?|gaze|noises?|events?|silences|ids?|refs?"
    r"|origin|doubtful)|ft|ge|gls|mb|mor|ps|nt|KAN-MAU|MAU|^speakers?$",
}
_TIER_KINDS = {kind: re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])") for kind, words in _TIER_WORDS.items()}
# This is left of a name such as `sentences 2`, `A_phrase-txt-en` or `default`, and names nobody.
_NO_NAME = re.compile(r"^(?:\d|default)$|(?:^|(?<=-))[a-z]{2}(?:-[A-Za-z]{2,4})?$")
_TIME_WITH_EXPONENT = re.compile(r"(?:^|(?<== ))\d(?:\.\d+)?e-\d+(?= *$)", re.MULTILINE)
_IDENTIFIER = re.compile(r"\S*\d\d\S*|\S+[._-]\d")


class AnnotationTier(NamedTuple):
    """This is a named series of labelled intervals, in order of time."""

    name: str
    cues: list[Cue]
    participant: str | None = None
    # In ELAN, the name of the tier at the top of its hierarchy.
    root: str | None = None

    @property
    def kind(self) -> int:
        """What it holds, going by its name and else by its labels."""
        if are_phones(self.cues) or all(_IDENTIFIER.fullmatch(cue.text) for cue in self.cues):
            return _UNSPOKEN
        named = (kind for kind in (_WORDS, _UTTERANCES) if _TIER_KINDS[kind].search(self.name))
        # "ORT-MAU" holds words, but "word gloss" does not.
        if _TIER_KINDS[_UNSPOKEN].search(_TIER_KINDS[_WORDS].sub("", self.name)):
            return _UNSPOKEN
        return next(named, _WORDS if _are_words(self.cues) else _UNKNOWN)

    @property
    def speaker(self) -> str | None:
        """Its participant, or what its name has besides its kind: `Ana` of `Ana - words` or `tx@Ana`."""
        # The Montreal Forced Aligner's speaker may be called anything, such as `1` or `jo`.
        name, _, kind = self.name.rpartition(" - ")
        if name and kind == "words":
            return self.participant or name
        name = self.name
        for words in _TIER_KINDS.values():
            name = words.sub("", name)
        if name != self.name or name == "default":
            name = _NO_NAME.sub("", name.strip(" -_@:.()[]")).strip(" -_@:.()[]")
        return self.participant or name or None


def read_textgrid(text: str, language: str) -> TranscriptCues:
    """Return the speech in a TextGrid, in the long or the short text format."""
    from praatio.utilities import errors, textgrid_io  # slow to load

    # praatio reads no time such as 5e-05, which Praat writes, and needs a line break after the last label.
    text = _TIME_WITH_EXPONENT.sub(lambda time: f"{float(time[0]):.9f}", text)
    try:
        grid = textgrid_io.parseTextgridStr(f"{text}\n")
    except (errors.PraatioException, LookupError) as error:
        raise ValueError("it is cut short or damaged") from error
    tiers = [
        AnnotationTier(tier["name"], [Cue(label, float(start), float(end)) for start, end, label in entries])
        for tier in grid["tiers"]
        if tier["class"] == "IntervalTier" and (entries := tier["entries"])
    ]
    return TranscriptCues(spoken_cues(tiers, language))


def read_elan(text: str, language: str) -> TranscriptCues:
    """Return the speech in an ELAN file. A dependent tier has its parent's times and participant."""
    from rustling.elan import ELAN

    [by_name] = ELAN.from_strs([text], parallel=False).tiers()
    tiers: dict[str, AnnotationTier] = {}
    for name, tier in by_name.items():
        root = tier
        # The count bounds the walk, should the parents form a circle.
        for _ in by_name:
            root = by_name.get(root.parent_id or "", root)
        # The words of a subdivided annotation need have no times of their own.
        spans = [(_seconds(each.start_time), _seconds(each.end_time)) for each in tier.annotations]
        cues = [
            Cue(each.value.strip(), *span)
            for each, span in zip(tier.annotations, fill_times(spans), strict=True)
        ]
        participant = tier.participant or root.participant or AnnotationTier(root.id, []).speaker
        is_named = tier is not root or tier.participant
        tiers[name] = AnnotationTier(name, cues, participant if is_named else None, root.id)
    if not any(cue.end for tier in tiers.values() for cue in tier.cues):
        raise ValueError("none of its annotations has a time")
    return TranscriptCues(spoken_cues(tiers.values(), language))


def spoken_cues(tiers: Iterable[AnnotationTier], language: str) -> list[Cue]:
    """Return the cues of the tiers that hold speech, in order of time and each with its speaker."""
    filled = [
        tier._replace(cues=sorted(cues, key=lambda cue: cue.start))
        for tier in tiers
        if (cues := [cue for cue in tier.cues if cue.text.strip().lower() not in SILENCES])
    ]
    chosen = _spoken_tiers(filled, language)
    if filled and not chosen:
        raise ValueError(f"none of its tiers holds words ({', '.join(tier.name for tier in filled)})")
    turns = next((tier.cues for tier in filled if tier.name.lower() in ("speaker", "speakers")), [])
    names = {round(turn.start, 2): turn.text for turn in turns}
    cues = [
        cue._replace(speaker=speaker or names.get(round(cue.start, 2)))
        for tier, speaker in ((tier, tier.speaker) for tier in chosen)
        for cue in as_utterances(tier.cues)
    ]
    return sorted(cues, key=lambda cue: cue.start)


def as_utterances(cues: Sequence[Cue]) -> list[Cue]:
    """Return cues with single words joined into runs. Without punctuation, each cue opens a sentence."""
    joined = list(_word_runs(cues) if _are_words(cues) else cues)
    stands_alone = not is_punctuated("\n".join(cue.text for cue in joined))
    # Even a careful transcriber leaves the stop off an "Mhm".
    after_pause = [
        cue.start - before.end >= _PAUSE_SECONDS and cue.text.strip()[:1].isupper()
        for before, cue in pairwise(joined[:1] + joined)
    ]
    return [
        cue._replace(opens_utterance=stands_alone or opens)
        for cue, opens in zip(joined, after_pause, strict=True)
    ]


def _spoken_tiers(tiers: list[AnnotationTier], language: str) -> list[AnnotationTier]:
    """Return the tiers that transcribe speech, without those that only say the same in another way."""
    kinds = [(tier.kind, tier) for tier in tiers]
    candidates = [(kind, tier) for kind, tier in kinds if kind != _UNSPOKEN]
    if len(candidates) < 2:
        return [tier for _, tier in candidates]
    ranked = [
        ((bool(foreign_language(" ".join(cue.text for cue in tier.cues), language)), kind), tier)
        for kind, tier in candidates
    ]
    chosen: list[tuple[tuple[bool, int], AnnotationTier]] = []
    for rank, tier in sorted(ranked, key=lambda each: each[0]):
        if not any(_annotates(tier, other, rank > other_rank) for other_rank, other in chosen):
            chosen.append((rank, tier))
    return [tier for _, tier in chosen]


def _annotates(tier: AnnotationTier, other: AnnotationTier, ranks_lower: bool) -> bool:
    """Return whether a tier is about the speech that the other transcribes, and not more speech."""
    if tier.root and tier.root == other.root:
        return True
    # A tier without a speaker covers everyone's speech, and one speaker needs only one kind of tier.
    covers_all = tier.speaker is None or (other.speaker is None and other.name != "default")
    if ranks_lower and (covers_all or tier.speaker == other.speaker):
        return True
    if tier.participant and other.participant and tier.participant != other.participant:
        return False
    starts, ends = {round(cue.start, 2) for cue in tier.cues}, {round(cue.end, 2) for cue in tier.cues}
    shared = share(round(cue.start, 2) in starts and round(cue.end, 2) in ends for cue in other.cues)
    return shared >= _MIN_SHARED_BOUNDARIES


def _are_words(cues: Sequence[Cue]) -> bool:
    texts = [cue.text.strip() for cue in cues]
    return share(len(text) <= 4 if is_unspaced(text) else " " not in text for text in texts) >= 0.9


def _word_runs(words: Sequence[Cue]) -> Iterator[Cue]:
    """Yield a cue with word times for each run of one speaker's words between pauses."""
    breaks = [
        index
        for index, (before, word) in enumerate(pairwise(words), 1)
        if word.start - before.end >= _PAUSE_SECONDS or word.speaker != before.speaker
    ]
    for first, last in pairwise([0, *breaks, len(words)]):
        run = words[first:last]
        pieces = [(word.start, word.text if is_unspaced(word.text) else f" {word.text}") for word in run]
        yield cue_from_pieces(pieces, run[0].start, run[-1].end, run[0].speaker)


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
