"""Assembled work folders written straight from records, for tests of what reads a corpus.

    workdir = build_corpus(tmp_path, talks(20), clips=True, features=True)
    workdir = build_corpus(tmp_path, [Talk("knots", ["Tie it.", Line("Mumble.", score=0.1)], split="val")])

The text is generated, the audio is one tone per word, and the features are seeded noise. Only the
manifests and the files that they name are written: there is no dataset/ folder.
"""

import random
import wave
from collections import defaultdict
from dataclasses import dataclass, field
from zlib import crc32

import numpy as np

from how2 import records
from how2.common.files import digest
from how2.records import SAMPLE_RATE, to_samples
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode

WORD_SECONDS = 0.3
MIN_SCORE = 0.5
WINDOW_SECONDS = 16 / 25

THEMES = {
    "cooking": "onion garlic butter flour oven pan sauce pepper dough simmer whisk salt",
    "guitar": "chord string fret strum melody rhythm tune scale pick note amplifier capo",
    "garden": "soil seed compost root prune shovel weed tomato mulch bloom hose shade",
    "yoga": "breathe stretch spine hips mat exhale inhale posture shoulders knees balance twist",
}
_COMMON = ["the", "your", "and", "then", "with", "a", "now", "take", "this", "to"]


@dataclass
class Line:
    """One sentence. It is kept if it has no `reason` and scores at least MIN_SCORE."""

    # None for an official sentence whose English is lost.
    text: str | None
    score: float = 0.9
    reason: str | None = None
    translations: dict[str, str] = field(default_factory=dict)
    excluded: bool = False
    # More fields of its row in sentences.jsonl.
    fields: dict = field(default_factory=dict)


@dataclass
class Talk:
    """One video. `left_out` is why `assemble` gave it no split; without `media` it has text alone."""

    id: str
    lines: list[Line | str]
    split: str = "train"
    title: str | None = None
    summary: str | None = None
    license: str | None = None
    media: bool = True
    picture: bool = True
    official: bool = False
    left_out: str | None = None


def talks(count, sentences=4, words=8, languages=(), seed=0):
    """Talks on the THEMES in turn. The 2nd, 3rd and 4th of every ten go to val, test and held."""
    rng = random.Random(seed)
    themes = list(THEMES)
    made = []
    for number in range(count):
        theme = themes[number % len(themes)]
        vocabulary = THEMES[theme].split() + _COMMON
        lines = []
        for _ in range(sentences):
            text = " ".join(rng.choices(vocabulary, k=words)).capitalize() + "."
            translations = {language: f"{language}: {text}" for language in languages}
            lines.append(Line(text, round(rng.uniform(0.6, 1), 3), translations=translations))
        split = records.SPLITS[number % 10] if number % 10 < len(records.SPLITS) else "train"
        title, summary = f"{theme.capitalize()} lesson {number}", f"Learn about {theme} in this video."
        made.append(Talk(f"video{number:05}", lines, split, title, summary, "CC-BY-4.0"))
    return made


def build_corpus(root, videos, *, clips=False, features=False, failures=(), assembled=True, width=2048):
    """Write `videos` (Talks, or how many) and `failures` (records.Failure) to a work folder.

    `features` implies `clips`, and `width` is that of the visual vectors.
    """
    workdir = Workdir(root)
    rows = defaultdict(list)
    with workdir.locked():
        for talk in sorted(talks(videos) if isinstance(videos, int) else videos, key=lambda talk: talk.id):
            for manifest, made in _rows(workdir, talk, clips or features, features, width).items():
                rows[manifest].append(encode(made))
        rows[workdir.failures].append(encode(sorted(failures, key=lambda failure: failure.video_id)))
        if not assembled:
            rows.pop(workdir.members, None)
        for manifest, chunks in rows.items():
            manifest.write(chunks)
    return workdir


def _rows(workdir, talk, with_clips, with_features, width):
    lines = [line if isinstance(line, Line) else Line(line) for line in talk.lines]
    sentences, alignments = _timed(talk, lines)
    duration = sentences[-1].end + 0.5 if sentences else 1.0
    timed = talk.media or talk.official
    kept = [row for row in alignments if row.keep or not talk.media]
    excluded = [row.id for row, line in zip(alignments, lines, strict=True) if line.excluded and row in kept]
    used = [row for row in kept if row.id not in excluded]
    left_out = talk.left_out or (None if used else "no_sentences")
    member = records.Member(video_id=talk.id, split=None, excluded=excluded, reason=left_out)
    if not left_out:
        member.split, member.sentences = talk.split, [row.id for row in used]
        member.seconds = round(sum(row.end - row.start for row in used), 3) if timed else 0.0
    video = records.Video(
        id=talk.id,
        media=f"media/{talk.id}.wav" if talk.media else None,
        title=talk.title,
        summary=talk.summary,
        license=talk.license,
        duration=duration if talk.media else None,
        has_picture=talk.media and talk.picture,
        split=talk.split if talk.official else None,
        recipe="300h" if talk.official else None,
    )
    rows = {workdir.videos: [video], workdir.sentences: sentences, workdir.members: [member]}
    if talk.media:
        rows[workdir.alignments] = alignments
    if talk.media and with_clips:
        rows[workdir.clips] = _clips(workdir, video, kept)
        if with_features and kept:
            rows[workdir.features] = [_features(workdir, video, rows[workdir.clips], width)]
    return rows


def _timed(talk, lines):
    sentences, alignments, start = [], [], 0.5
    for number, line in enumerate(lines):
        written = (line.text or "").split()
        end = round(start + WORD_SECONDS * (len(written) or 5), 3)
        shared = {
            "id": f"{talk.id}_{number}",
            "video_id": talk.id,
            "text": line.text,
            "fixed_times": talk.official,
        }
        sentences.append(
            records.Sentence(**shared, start=start, end=end, translations=line.translations, **line.fields)
        )
        words = [
            records.Word(
                word, round(start + WORD_SECONDS * n + 0.05, 3), round(start + WORD_SECONDS * (n + 1), 3)
            )
            for n, word in enumerate(written)
        ]
        alignments.append(
            records.Alignment(
                **shared,
                start=start,
                end=end,
                score=line.score if written else None,
                keep=talk.official or (line.reason is None and line.score >= MIN_SCORE),
                reason=line.reason,
                words=words,
            )
        )
        start = round(end + 0.5, 3)
    return sentences, alignments


def _clips(workdir, video, kept):
    """The WAVs are real. There are no MP4s, as after `how2 cut --no-video`."""
    samples = np.zeros(to_samples(video.duration), np.int16)
    for word in (word for row in kept for word in row.words):
        first, last = to_samples(word.start), to_samples(word.end)
        pitch = 200 + crc32(word.text.encode()) % 600
        samples[first:last] = 8000 * np.sin(2 * np.pi * pitch * np.arange(last - first) / SAMPLE_RATE)
    recording = f"recordings/{video.id}.wav"
    _write_wav(workdir, video.media, samples)
    _write_wav(workdir, recording, samples)
    clips = []
    for row in kept:
        cut, audio = samples[to_samples(row.start) : to_samples(row.end)], f"clips/{video.id}/{row.id}.wav"
        _write_wav(workdir, audio, cut)
        span = {"start": row.start, "end": row.end, "checksum": digest(cut.tobytes())}
        clips.append(records.Clip(id=row.id, video_id=video.id, audio=audio, recording=recording, **span))
    return clips


def _write_wav(workdir, name, samples):
    path = workdir.resolve(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())


def _features(workdir, video, clips, width):
    rng = np.random.default_rng(crc32(video.id.encode()))
    folder = f"features/{video.id}"
    workdir.resolve(folder).mkdir(parents=True, exist_ok=True)
    visual = _visual(workdir, folder, video, clips, width, rng) if video.has_picture else None
    return records.Features(
        video_id=video.id, speech=_speech(workdir, folder, video, clips, rng), visual=visual
    )


def _speech(workdir, folder, video, clips, rng):
    frames = {clip.id: 1 + (to_samples(clip.end) - to_samples(clip.start) - 400) // 160 for clip in clips}
    matrices = {key: rng.normal(5, 2, (count, 43)).astype(np.float32) for key, count in frames.items()}
    stacked = np.vstack(list(matrices.values()), dtype=np.float64)
    statistics = np.array([[*stacked.sum(0), len(stacked)], [*(stacked**2).sum(0), 0]])
    return records.SpeechFeatures(
        video_id=video.id,
        model="noise",
        cmvn=_write_archive(workdir, f"{folder}/cmvn.ark", {video.id: statistics})[video.id],
        matrices=_write_archive(workdir, f"{folder}/feats.ark", matrices),
        clips={clip.id: clip.checksum for clip in clips},
    )


def _write_archive(workdir, name, matrices):
    import kaldiio

    addresses = {}
    with workdir.resolve(name).open("wb") as file:
        for key, matrix in matrices.items():
            file.write(f"{key} ".encode())
            addresses[key] = f"{name}:{file.tell()}"
            kaldiio.save_mat(file, matrix)
    return addresses


def _visual(workdir, folder, video, clips, width, rng):
    starts = np.arange(0, video.duration, WINDOW_SECONDS)
    times = np.column_stack([starts, starts + WINDOW_SECONDS])
    windows = rng.random((len(times), width), np.float32)
    overlapping = [(times[:, 1] > clip.start) & (times[:, 0] < clip.end) for clip in clips]
    arrays = {
        "windows": windows,
        "times": times,
        "pooled": windows.mean(0),
        "sentences": np.stack([windows[rows].mean(0) for rows in overlapping]),
    }
    for name, array in arrays.items():
        np.save(workdir.resolve(f"{folder}/{name}.npy"), array)
    return records.VisualFeatures(
        video_id=video.id,
        model="noise",
        spans={clip.id: (clip.start, clip.end) for clip in clips},
        **{name: f"{folder}/{name}.npy" for name in arrays},
    )
