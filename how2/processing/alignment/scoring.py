"""Turn timed words into sentences with clip edges and confidence scores, and measure the cues' offset.

A sentence's score is the logistic function of its words' mean log odds, each weighted by its letters. Words
that are not heard and speech that has no text count against it. An edge run is a run of unheard words at a
sentence's start or end, such as a speaker's name or a credit. If it leaves the label, it costs less.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from how2.common.errors import Unusable
from how2.processing.alignment.edge_runs import edge_runs
from how2.processing.alignment.result import Aligned, AlignedSentence, ScoredWord, TimedTokens
from how2.processing.alignment.tokens import Token
from how2.records import Sentence, Word

# Log odds per letter of a word that is not heard.
_UNHEARD_LOG_ODDS = -7.0
# Log odds per letter of speech that has no text.
_UNTRANSCRIBED_LOG_ODDS = -2.5
# Speech beside a sentence counts too, up to this many letters' worth: wrong text often fits a part of a clip.
_MAX_LETTERS_BESIDE = 12
# Music can pass for such speech, but has few phones. So each of those counts for at most this many letters.
_MAX_LETTERS_PER_PHONE = 2
# A word's weight is its letters, up to this many, since a long word matches less often by chance.
_MAX_WORD_WEIGHT = 8
# An edge run has its full weight beside this many heard letters, and proportionally less beside more.
_EDGE_RUN_FULL_WEIGHT_LETTERS = 3
_MAX_EDGE_RUN_WEIGHT = 8
# Notes and credits are short. An edge run of more letters suggests that the rest matches only by chance.
_LONG_EDGE_RUN_LETTERS = 24
_WEIGHT_PER_LONG_EDGE_RUN_LETTER = 0.25
# Other speech between two words is a phrase, and not a filler or a repeat, if it lasts as long as this many
# letters do at the sentence's own pace,
_PHRASE_LETTERS = 10
# and this many seconds.
_MIN_PHRASE_SECONDS = 0.7
# An unheard word there accounts for this many times its letters.
_UNHEARD_WORD_STRETCH = 3
# Shorter speech is a phrase if it has this many phones, since a filler is drawn out and a repeat is short.
_PHRASE_PHONES = 7
# A sentence's first or last word is misplaced if it lies beside such a phrase, with log odds below this.
_MISPLACED_BELOW_LOG_ODDS = -1.0
# A sentence's context is this many words on either side.
_CONTEXT_WORDS = 40
# The context's mean log odds are a prior of this weight in letters, as a word or two prove little.
_CONTEXT_WEIGHT = 5
# A word counts at least this there, so that one wrong cue does not sink its neighbours.
_MIN_CONTEXT_LOG_ODDS = -3.0
# The prior is at most this, or right cues would carry a short wrong one among them.
_MAX_CONTEXT_LOG_ODDS = 1.5
# Those of a sentence that has no context. They are negative, since a short one can match by chance.
_LONE_LOG_ODDS = -0.6
# Amid unspoken text a sentence can match by chance, so this share of negative context log odds is added too.
_NEGATIVE_CONTEXT_SHARE = 0.25
# A sentence that scores this much counts as found.
_FOUND_SCORE = 0.5
# A found sentence is a chance match if it and its context hold this little found text and this much other.
_CHANCE_MATCH_BELOW_FOUND_LETTERS = 40
_CHANCE_MATCH_FROM_UNFOUND_WORDS = 20
# The factor on the score of a chance match, and of a sentence whose label is wrong or in doubt.
_REJECTED_SCORE_FACTOR = 0.25
# Twice the pace of an auctioneer.
_MAX_WORDS_PER_SECOND = 15
# Cues are too rough to show a drift between two times that are closer than this.
_MIN_DRIFT_PAIR_SECONDS = 15.0
_MIN_DRIFT_PAIRS = 4
# The drift is estimated from all pairs among at most this many cue times.
_MAX_DRIFT_TIMES = 200
# The window of the running median of the lags between cues and speech.
_MEDIAN_FILTER_LAGS = 9
# The cues are for another edit of the video if that median's mean error is this much less than the line's.
_OTHER_EDIT_SECONDS = 0.4

_Spans = dict[int, tuple[float, float]]


def build_result(
    given: Sequence[Sentence],
    written: Sequence[Sequence[str]],
    timed: TimedTokens,
    duration: float,
    padding: float,
) -> Aligned:
    """Return the alignment of the `given` sentences, whose words are `written`."""
    # Whole milliseconds, so that no rounded time lies beyond the end.
    tokens, duration = list(timed), int(duration * 1000) / 1000
    sentences = [
        AlignedSentence([Word(text, None, None) for text in each], None, None, 0.0, "no_words")
        for each in written
    ]
    spans: _Spans = {}
    for number, group in groupby(timed.items(), lambda each: each[0].sentence):
        if span := _fill_in_words(sentences[number], list(group), duration):
            spans[number] = span
    runs = list(edge_runs(timed, duration))
    said = [run for run in runs if run.verdict != "unsaid"]
    for run in said:
        number = run.tokens[0].sentence
        start, end = spans[number]
        if run.opens_sentence:
            sentences[number].heard_from, spans[number] = run.tokens[0].position, (start - run.reach, end)
        else:
            sentences[number].heard_to, spans[number] = None, (start, min(end + run.reach, duration))
    scores = _sentence_scores(timed, {token for run in said for token in run.tokens})
    doubtful = (run.tokens[0].sentence for run in runs if run.verdict == "doubtful")
    for number in {
        *_chance_matches(tokens, scores, spans, duration),
        *_with_untranscribed_phrases(timed),
        *_with_misplaced_edges(timed),
        *doubtful,
    }:
        scores[number] *= _REJECTED_SCORE_FACTOR
    # Neighbours share the pause between them.
    limits = [0.0, *((before[1] + after[0]) / 2 for before, after in pairwise(spans.values())), duration]
    fades = {token.sentence: word.fade for token, word in timed.items() if word}
    for (number, (start, end)), (low, high) in zip(spans.items(), pairwise(limits), strict=False):
        sentence, end = sentences[number], end + fades[number]
        sentence.start, sentence.end = round(max(start - padding, low), 3), round(min(end + padding, high), 3)
        sentence.score = round(scores[number], 3)
    confident = {index: span for index, span in spans.items() if scores[index] >= _FOUND_SCORE}
    if not confident and len(tokens) > _MAX_WORDS_PER_SECOND * (duration + 1):
        raise Unusable("too_much_text", f"{len(tokens)} words cannot be spoken in {duration:.1f} s of audio.")
    score = sum(sentences[token.sentence].score for token in tokens) / max(len(tokens), 1)
    return Aligned(sentences, round(score, 3), *_cue_offset_and_drift(given, confident))


def _fill_in_words(
    sentence: AlignedSentence, tokens: Sequence[tuple[Token, ScoredWord | None]], duration: float
) -> tuple[float, float] | None:
    """Fill in what was heard of a sentence's tokens, and return its start and end if any was."""
    heard = [(token, word) for token, word in tokens if word]
    unheard = [token.position for token, word in tokens if not word]
    sentence.unheard = [sentence.words[position].text for position in unheard]
    sentence.reason = None if heard else "not_found"
    if not heard:
        return None
    for token, word in heard:
        written = sentence.words[token.position]
        written.start, written.end = round(word.start, 3), round(min(word.end, duration), 3)
        if word.phones:
            written.pronounce(word.spoken, word.phones)
    (first, opening), (last, closing) = heard[0], heard[-1]
    if unheard and unheard[0] < first.position:
        sentence.heard_from = first.position
    if unheard and unheard[-1] > last.position:
        sentence.heard_to = last.position + 1
    gaps = [(after.start - before.end, after.untranscribed) for (_, before), (_, after) in pairwise(heard)]
    sentence.untranscribed = round(sum(speech for _, speech in gaps), 2)
    sentence.longest_pause = round(max([0.0, *(gap - speech for gap, speech in gaps)]), 2)
    return opening.start, min(closing.end, duration)


def _cue_offset_and_drift(given: Sequence[Sentence], spans: _Spans) -> tuple[float | None, float | None]:
    """Return the cues' offset in seconds and their drift (Theil-Sen), or None for both if no line fits."""
    times = np.array(
        [(given[index].start, given[index].end, *span) for index, span in spans.items()], float
    ).reshape(-1, 2, 2)
    cued, spoken = times[:, 0].ravel(), times[:, 1].ravel()
    cued, lags = cued[np.isfinite(cued)], (spoken - cued)[np.isfinite(cued)]
    if not len(cued):
        return None, None
    sample = slice(None, None, len(cued) // _MAX_DRIFT_TIMES + 1)
    distances, growths = (np.subtract.outer(each[sample], each[sample]) for each in (cued, lags))
    apart = distances >= _MIN_DRIFT_PAIR_SECONDS
    drift = float(np.median(growths[apart] / distances[apart])) if apart.sum() >= _MIN_DRIFT_PAIRS else 0.0
    offset = float(np.median(lags - drift * cued))
    padded = np.pad(lags, _MEDIAN_FILTER_LAGS // 2, "symmetric")
    filtered = np.median(sliding_window_view(padded, _MEDIAN_FILTER_LAGS), axis=1)
    if abs(lags - offset - drift * cued).mean() > abs(lags - filtered).mean() + _OTHER_EDIT_SECONDS:
        return None, None
    return round(offset, 3), round(drift, 6)


def _chance_matches(
    tokens: Sequence[Token], scores: Mapping[int, float], spans: _Spans, duration: float
) -> Iterator[int]:
    """Yield the short sentences that match somewhere although the text around them is not spoken."""
    owners = np.array([token.sentence for token in tokens])
    found = np.array([token.letters * (scores.get(token.sentence, 0) >= _FOUND_SCORE) for token in tokens])
    for number, (start, end) in spans.items():
        first, last = np.searchsorted(owners, [number, number + 1])
        around = found[max(first - _CONTEXT_WORDS, 0) : last + _CONTEXT_WORDS]
        little_found = around.sum() < _CHANCE_MATCH_BELOW_FOUND_LETTERS
        much_unfound = np.sum(around == 0) >= _CHANCE_MATCH_FROM_UNFOUND_WORDS
        # An excerpt may hold just one sentence of its subtitles.
        if found[first] and little_found and much_unfound and end - start < duration / 3:
            yield number


def _with_untranscribed_phrases(timed: TimedTokens) -> Iterator[int]:
    """Yield the sentences that have a whole phrase of other speech between two of their words."""
    paces = {number: pace for number, _, pace in _heard_words(timed)}
    for number, group in groupby(timed.items(), lambda each: each[0].sentence):
        # Each heard word, with the letters that the unheard words just before it account for.
        words, excused = [], 0
        for token, word in group:
            if word:
                words.append((word, excused))
            excused = 0 if word else excused + _UNHEARD_WORD_STRETCH * token.spoken_letters
        # Phones are counted on a second path too, where an unheard word's speech may lie in another gap.
        phrase_phones = _PHRASE_PHONES + sum(letters for _, letters in words[1:])
        for word, letters in words[1:]:
            seconds = max((_PHRASE_LETTERS + letters) / paces[number], _MIN_PHRASE_SECONDS)
            if word.untranscribed > seconds or (word.phones_before or 0) >= phrase_phones:
                yield number


def _with_misplaced_edges(timed: TimedTokens) -> Iterator[int]:
    """Yield the sentences whose first or last word fits badly and lies beside a phrase that has no text.

    Such a word was said further out, beyond that phrase, or has strayed into other speech.
    """
    for number, words, _ in _heard_words(timed):
        for word, phones in (words[0], words[0].phones_before), (words[-1], words[-1].phones_after):
            if word.log_odds < _MISPLACED_BELOW_LOG_ODDS and (phones or 0) >= _PHRASE_PHONES:
                yield number


def _heard_words(timed: TimedTokens) -> Iterator[tuple[int, list[ScoredWord], float]]:
    """Yield each sentence that has timed words, with those and with their pace in letters per second."""
    heard = ((token, word) for token, word in timed.items() if word)
    for number, group in groupby(heard, lambda each: each[0].sentence):
        tokens, words = zip(*group, strict=True)
        yield (
            number,
            list(words),
            sum(token.spoken_letters for token in tokens) / sum(word.end - word.start for word in words),
        )


def _sentence_scores(timed: TimedTokens, in_labels: set[Token]) -> dict[int, float]:
    """Return a score from 0 to 1 for each sentence with a timed word. `in_labels` are edge runs that stay."""
    owners, totals = np.array([token.sentence for token in timed], int), _weighted_log_odds(timed, in_labels)
    sums = np.vstack([[0, 0], totals.cumsum(axis=0)])
    contexts = np.append(0, np.maximum(totals[:, 0], _MIN_CONTEXT_LOG_ODDS * totals[:, 1]).cumsum())
    # For each token and the ends, whether its sentence fits so badly that it has left its speech to others.
    is_astray = np.pad((np.bincount(owners, totals[:, 0]) < 0)[owners], 1)
    scores = {}
    for number, words, pace in _heard_words(timed):
        first, end = np.searchsorted(owners, [number, number + 1])
        before = _letters_beside(pace * words[0].speech_before, words[0].phones_before)
        after = _letters_beside(pace * words[-1].speech_after, words[-1].phones_after)
        beside = before * ~is_astray[first] + after * ~is_astray[end + 1]
        extra = min(beside, _MAX_LETTERS_BESIDE) + pace * sum(word.untranscribed for word in words[1:])
        total, weight = sums[end] - sums[first] + [extra * _UNTRANSCRIBED_LOG_ODDS, extra]
        low, high = max(first - _CONTEXT_WORDS, 0), min(end + _CONTEXT_WORDS, len(owners))
        context = contexts[high] - contexts[end] + contexts[first] - contexts[low]
        context_weight = sums[high, 1] - sums[end, 1] + sums[first, 1] - sums[low, 1]
        context = (context + _CONTEXT_WEIGHT * _LONE_LOG_ODDS) / (context_weight + _CONTEXT_WEIGHT)
        context = min(context, _MAX_CONTEXT_LOG_ODDS)
        log_odds = (total + _CONTEXT_WEIGHT * context) / (weight + _CONTEXT_WEIGHT)
        log_odds += _NEGATIVE_CONTEXT_SHARE * min(context, 0)
        scores[number] = float(1 / (1 + np.exp(-log_odds)))
    return scores


def _letters_beside(by_duration: float, phones: int | None) -> float:
    return by_duration if phones is None else min(by_duration, _MAX_LETTERS_PER_PHONE * phones)


def _weighted_log_odds(timed: TimedTokens, in_labels: set[Token]) -> np.ndarray:
    """Return tokens x 2: each one's log odds times its weight, and that weight."""
    tokens, totals = list(timed), np.zeros((len(timed), 2))
    for index, (token, word) in enumerate(timed.items()):
        if word or not token.optional:
            letters = min(token.letters, _MAX_WORD_WEIGHT)
            totals[index] = letters * (word.log_odds if word else _UNHEARD_LOG_ODDS), letters
    for _, group in groupby(range(len(tokens)), lambda index: tokens[index].sentence):
        own = list(group)
        if not (heard := [index for index in own if timed[tokens[index]]]):
            continue
        for edge in (slice(own[0], heard[0]), slice(heard[-1] + 1, own[-1] + 1)):
            if (letters := totals[edge, 1].sum()) and in_labels.isdisjoint(tokens[edge]):
                weight = min(letters * _EDGE_RUN_FULL_WEIGHT_LETTERS / totals[heard, 1].sum(), letters)
                excess = _WEIGHT_PER_LONG_EDGE_RUN_LETTER * max(letters - _LONG_EDGE_RUN_LETTERS, 0)
                totals[edge] *= (min(weight, _MAX_EDGE_RUN_WEIGHT) + excess) / letters
    return totals
