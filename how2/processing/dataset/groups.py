"""Label videos by speaker, channel or folder, and read users' tables of groups and of splits."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import regex

from how2.common.console import say_ids
from how2.common.errors import How2Error
from how2.common.tables import NoHeader, read_rows, read_table, unguarded
from how2.processing.decisions.lists import KnownIds
from how2.processing.sources.names import split_name, video_name
from how2.processing.text.vocabulary import word_set
from how2.records import recording_id
from how2.workdir.catalog import VideoEntry

KINDS = ("folder", "channel", "speaker", "video")

# Labels that give a role and not a person. In another video they are somebody else.
_ROLES = word_set(
    """speaker spk spkr person voice man woman boy girl child kid male female unknown unidentified unnamed
    other new host co cohost guest narrator narration announcer presenter moderator anchor reporter
    correspondent commentator interviewer interviewee respondent participant panelist panellist audience
    member crowd all both caller over voiceover teacher instructor lecturer professor tutor coach
    trainer chef student doctor patient nurse therapist agent operator customer client user question
    answer interpreter translator chair mom mum dad mother father the first second third young old off
    screen camera me iphone ipad sprecher sprecherin erzähler erzählerin moderatorin gast mann frau
    interviewerin befragte befragter locuteur locutrice intervenant intervenante narrateur narratrice
    présentateur présentatrice invité invitée homme femme voix hablante orador oradora falante locutor
    locutora narrador narradora presentador presentadora apresentador apresentadora invitado invitada
    convidado convidada entrevistador entrevistadora entrevistado entrevistada hombre mujer homem mulher
    voz parlante narratore conduttore ospite uomo donna spreker verteller спикер диктор ведущий ведущая
    гость рассказчик мужчина женщина
    说话人 发言人 主持人 嘉宾 旁白 男 女 話者 司会 司会者 ゲスト ナレーター ナレーション 男性 女性
    화자 진행자 해설
    متحدث المتحدث الراوي المذيع الضيف वक्ता"""
)
# A role's number or letter, or a short one alone, as in "S1". Longer numbers alone are a corpus's own ids.
_MARK = re.compile(r"\d{1,4}|[a-z]")
_BARE_MARK = re.compile(r"[a-z]?(0?\d)?")
_COLUMNS = {
    "video": ["video id", "id", "video", "file", "file name", "name", "path"],
    "group": ["group", "speaker", "channel", "series", "course"],
    "split": ["split", "set", "subset", "partition"],
}
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "eval"], "test"),
    **dict.fromkeys(["held", "held-out", "held out", "heldout"], "held"),
}


def folded(name: str) -> str:
    """Return a name in lower case, with single spaces."""
    return " ".join(name.casefold().split())


@lru_cache(4096)
def is_anonymous(speaker: str | None) -> bool:
    """Return whether a speaker's label is missing or means nothing outside its video, as "Host 2" does."""
    words = regex.findall(r"[\p{L}\p{M}]+|\d+", folded(speaker or ""))
    others = [word for word in words if word not in _ROLES]
    if len(others) < len(words) and len(others) == 1:
        return bool(_MARK.fullmatch(others[0]))
    return bool(_BARE_MARK.fullmatch("".join(others)))


def person(
    video_id: str, speaker: str | None, speaker_origin: str | None = None, audio_channel: int | None = None
) -> str:
    """Return a speaker's id in the corpus: the label in lower case, after the video's id if anonymous.

    Without a label it is the recording's id, so the two sides of a call are two people.
    """
    if not (name := folded(speaker or "")):
        return recording_id(video_id, audio_channel)
    return name if is_name(speaker, speaker_origin) else f"{video_id} {name}"


def is_name(speaker: str | None, speaker_origin: str | None) -> bool:
    """Return whether a speaker is the same person in every video."""
    # A table of clips numbers its speakers across the whole corpus, and a user may call a voice "Host".
    return bool(speaker) and (speaker_origin in ("table", "voice") or not is_anonymous(speaker))


def labels(entry: VideoEntry, kind: str) -> set[str]:
    """Return a video's folder, channel, speakers, similar voices or id, each as in "speaker diane"."""
    video = entry.video
    if kind == "speaker":
        speakers = {(each.speaker, each.speaker_origin) for each in entry.sentences if each.kept}
        return {f"speaker {person(video.id, name, origin)}" for name, origin in speakers if name}
    if kind == "voice":
        return {f"voices like {group}" for group in (entry.speakers.groups if entry.speakers else ())}
    if kind == "video":
        return {f"video {video.id}"}
    if kind == "channel":
        return {f"channel {video.channel}"} if video.channel else set()
    is_local = video.source and "://" not in video.source
    return {f"folder {Path(str(video.source)).parent}"} if is_local else set()


def read_groups(path: Path, known: KnownIds) -> dict[str, set[str]]:
    """Return each video's labels from a table of videos and their groups. A video may be in several."""
    groups: dict[str, set[str]] = {}
    for video_id, name in _read(path, "group", known):
        groups.setdefault(video_id, set()).add(f"group {name}")
    return groups


def read_splits(path: Path, known: KnownIds) -> dict[str, str]:
    """Return each video's split from a table of videos and their splits."""
    splits: dict[str, str] = {}
    for video_id, name in _read(path, "split", known):
        if name not in _SPLITS:
            raise How2Error(
                f"In {path}, the split of {video_id} is {name!r}, and not train, val, test or held."
            )
        if splits.setdefault(video_id, _SPLITS[name]) != _SPLITS[name]:
            raise How2Error(f"{path} puts {video_id} into both {splits[video_id]} and {_SPLITS[name]}.")
    return splits


def _read(path: Path, column: str, known: KnownIds) -> Iterator[tuple[str, str]]:
    """Yield each known video with its value in lower case. A video may be named by its id or its file."""
    try:
        rows = [[row["video"], row[column]] for row in read_table(path, ["video", column], (), _COLUMNS)]
    except NoHeader:
        rows = [row if len(row) > 1 else row[0].split(None, 1) for row in read_rows(path)]
        rows = [row for row in rows if len(row) > 1 and (row[0][:1] != "#" or known.spelled(row[0]))]
        if not rows or any(any(row[2:]) for row in rows):
            raise How2Error(
                f"{path} needs a video and its {column} in each row, or the header id,{column}."
            ) from None
    unknown = []
    for name, value, *_ in rows:
        stem = video_name(split_name(re.split(r"[/\\]", name)[-1])[0])
        found = known.spelled(name) or known.spelled("_".join(stem.split()))
        # Before the first `fetch`, a table is read only to be checked.
        found = found if known else name
        if not found or (known and known.video_of(found) != found):
            unknown.append(name)
        elif value:
            yield found, folded(unguarded(value))
    say_ids(f"Unknown in {path.name}", "video", filter(None, unknown))
