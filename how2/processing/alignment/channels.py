"""Align each sentence on its own channel, where speakers have one each, as in a telephone call.

The channels of ordinary stereo rise and fall together, and are mixed. Where they do not, all the text is
aligned on every channel. Each sentence goes to the one on which it is heard and is loudest, which tells it
from its crosstalk. Then each channel is aligned with its own sentences alone. No names or cues are needed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from how2.processing.media.audio import channel_excerpts, stream_audio
from how2.records import Alignment, Sentence, to_samples

# Aligns sentences on one channel, or for None on the mix.
Labeller = Callable[[Sequence[Sentence], int | None], list[Alignment]]
# In dB, as channels x frames.
_Decibels = NDArray[np.float64]

_FRAME_SECONDS = 0.1
# So many excerpts of this length show that a file is ordinary stereo, without decoding the rest.
_EXCERPTS = 12
_EXCERPT_SECONDS = 0.5
# They show it if the channels' levels stay this close.
_ALIKE_WITHIN_DB = 6.0
# Only the frames within this much of the peak level count, so that noise in the pauses does not.
_LOUD_WITHIN_DB = 30.0
# A channel whose own peak is this far below that is unused.
_UNUSED_BELOW_DB = 40.0
# This share of the frames at either extreme is put down to clicks and stray sounds.
_OUTLIER_SHARE = 0.01
# A channel's lead is its level less that of the loudest other. With a smaller one, a sound is in the centre.
_CENTRED_WITHIN_DB = 3.0
# The channels are separate if each of two leads at times, and their greatest leads add up to this.
_SEPARATE_FROM_DB = 14.0
# The weight of a speaker's other sentences, against a sentence's own evidence for a channel.
_SPEAKER_WEIGHT = 0.5
# That counts in full from this many words, since both speakers may say "yeah".
_FULL_EVIDENCE_WORDS = 5
# If the channels give a smaller share of the words than this, the mix is tried too,
_TRY_MIX_BELOW_SHARE = 0.9
# and taken if it gives this much more.
_MIX_MARGIN_SHARE = 0.05


def label_by_channel(
    label: Labeller, sentences: Sequence[Sentence], media: Path, track: int | None
) -> list[Alignment]:
    """Return a row for each sentence, with its `audio_channel` if the recording's channels are separate."""
    # A recipe's clips are fixed, and so is their sound.
    leads = {} if any(each.fixed_times for each in sentences) else _leads(media, track)
    if not leads:
        return label(sentences, None)
    trials = {channel: label(sentences, channel) for channel in leads}
    if _is_centred(trials, leads):
        return label(sentences, None)
    chosen, rows = _choose_channels(sentences, trials, leads), {}
    for channel, trial in trials.items():
        own = [
            # Alone on a channel, a speaker seems to have one turn, whose name would be listened for again.
            sentence if row.name_is_spoken else replace(sentence, speaker=None)
            for sentence, row, its in zip(sentences, trial, chosen, strict=True)
            if its == channel
        ]
        for row in trial if len(own) == len(sentences) else label(own, channel):
            rows[row.id] = replace(row, audio_channel=channel)
    separate = [rows[each.id] for each in sentences]
    # Text without punctuation or names may have sentences that run from one speaker to the next.
    if (share := _heard_share(separate)) < _TRY_MIX_BELOW_SHARE:
        mixed = label(sentences, None)
        return mixed if _heard_share(mixed) > share + _MIX_MARGIN_SHARE else separate
    return separate


def _leads(media: Path, track: int | None) -> dict[int, _Decibels]:
    """Return each channel's lead per frame, NaN where all are quiet, if the channels are separate."""
    frames = round(_EXCERPT_SECONDS / _FRAME_SECONDS)
    excerpts = [
        np.stack([part.var(axis=1) for part in np.array_split(each, min(frames, each.shape[1]), axis=1)], 1)
        for each in channel_excerpts(media, track, _EXCERPT_SECONDS, _EXCERPTS)
    ]
    if not excerpts:
        return {}
    levels = _levels(np.hstack(excerpts))
    if np.ptp(levels[:, _is_loud(levels)], axis=0).max() < _ALIKE_WITHIN_DB:
        return {}
    powers = [_powers(stream_audio(media, True, track, channel=each)) for each in range(len(levels))]
    if not len(powers[0]):
        return {}
    levels = _levels(np.stack(powers))
    leads, is_loud = {}, _is_loud(levels)
    for channel in np.flatnonzero(levels.max(axis=1) > -_UNUSED_BELOW_DB).tolist():
        others = np.delete(levels, channel, axis=0).max(axis=0)
        leads[channel] = np.where(is_loud, levels[channel] - others, np.nan)
    *_, second, first = sorted([0.0, *(_range(each)[1] for each in leads.values())])
    return leads if second > _CENTRED_WITHIN_DB and first + second > _SEPARATE_FROM_DB else {}


def _powers(audio: Iterable[np.ndarray]) -> NDArray[np.float64]:
    """Return the power of each whole frame in blocks of 16 kHz samples."""
    powers, rest, size = [], np.zeros(0), to_samples(_FRAME_SECONDS)
    for block in audio:
        samples = np.append(rest, block)
        whole, rest = np.split(samples, [len(samples) // size * size])
        powers.append(whole.reshape(-1, size).var(axis=1))
    return np.concatenate(powers)


def _levels(powers: NDArray[np.float64]) -> _Decibels:
    """Return powers in dB below their peak, with a floor at the level of an unused channel."""
    levels = 10 * np.log10(np.nan_to_num(powers) + 1e-20)
    return np.maximum(levels - np.quantile(levels.max(axis=0), 1 - _OUTLIER_SHARE), -_UNUSED_BELOW_DB)


def _is_loud(levels: _Decibels) -> NDArray[np.bool_]:
    return levels.max(axis=0) > -_LOUD_WITHIN_DB


def _range(lead: _Decibels) -> _Decibels:
    """Return a channel's lowest lead and its highest, without outliers."""
    return np.nanquantile(lead, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE])


def _lead_during(row: Alignment, lead: _Decibels) -> float:
    """Return a channel's mean lead during a sentence's words, or 0 if there is no loud frame among them."""
    spans = [(word.start, word.end) for word in row.words if word.start is not None and word.end is not None]
    parts = [lead[int(start / _FRAME_SECONDS) : int(end / _FRAME_SECONDS) + 1] for start, end in spans]
    frames = np.concatenate([lead[:0], *parts])
    return float(np.nanmean(frames)) if np.isfinite(frames).any() else 0.0


def _heard_share(rows: Sequence[Alignment]) -> float:
    """Return the share of the sentences' words that are heard, each weighted by its sentence's score."""
    timed = [sum(word.start is not None for word in row.words) for row in rows]
    heard = sum((row.score or 0) * count for row, count in zip(rows, timed, strict=True))
    return heard / max(sum(timed) + sum(len(row.unheard or ()) for row in rows), 1)


def _is_centred(trials: dict[int, list[Alignment]], leads: dict[int, _Decibels]) -> bool:
    """Return whether most sentences are about as loud and as clear on two channels, as under stereo music."""
    centred = found = 0.0
    for rows in zip(*trials.values(), strict=True):
        heard = [
            (_heard_share([row]), _lead_during(row, leads[each]))
            for each, row in zip(trials, rows, strict=True)
        ]
        (share, lead), (runner_up, _), *_ = sorted(heard, reverse=True)
        found += share
        centred += runner_up * (abs(lead) < _CENTRED_WITHIN_DB)
    return 2 * centred >= found


def _choose_channels(
    sentences: Sequence[Sentence], trials: dict[int, list[Alignment]], leads: dict[int, _Decibels]
) -> list[int]:
    """Return each sentence's channel, given its rows from aligning all the text on each."""
    evidence = np.zeros((len(sentences), len(trials)))
    for column, (channel, rows) in enumerate(trials.items()):
        # Within the channel's own range, a lead does not depend on the microphones' gains.
        loudness = np.interp(
            [_lead_during(row, leads[channel]) for row in rows], _range(leads[channel]), [0, 1]
        )
        evidence[:, column] = loudness * [_heard_share([row]) for row in rows]
    by_speaker = defaultdict(list)
    for number, sentence in enumerate(sentences):
        if sentence.speaker:
            by_speaker[sentence.speaker].append(number)
    words = np.array([[len(row.words) for row in rows] for rows in trials.values()]).max(axis=0)
    weights = np.clip(words, 1, _FULL_EVIDENCE_WORDS) / _FULL_EVIDENCE_WORDS
    for numbers in by_speaker.values():
        usual = np.average(evidence[numbers], axis=0, weights=weights[numbers])
        evidence[numbers] = weights[numbers, None] * evidence[numbers] + _SPEAKER_WEIGHT * usual
    return np.array(list(trials))[evidence.argmax(axis=1)].tolist()
