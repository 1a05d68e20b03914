"""Comparing the rebuilt files, and any imported archives, with the release's or the recipe's SHA-1s."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from how2.processing.sources import recipe
from how2.processing.sources.official.release import description
from how2.tools.verify.account import FETCHED, Account
from how2.tools.verify.expected import Expected
from how2.workdir.folder import Workdir

MATCH, MISMATCH = "match", "mismatch"
# Whole, yet not expected to match.
DIFFERS = "differs"
PARTIAL, ABSENT = "partial", "absent"


class Check(Struct):
    """How one file compares with its official checksum."""

    file: str
    state: str
    note: str = ""


def check_files(workdir: Workdir, expected: Expected, account: Account, assembled: bool) -> Iterator[Check]:
    """Yield each file's check. `assembled` says whether the dataset was made from today's manifests."""
    excluded = {member.video_id for member in workdir.members if member.excluded}
    thinned = {video.split for video in workdir.videos if video.id in excluded}
    for name in expected.checksums:
        split = name.split("/")[1]
        if split in account.held:
            yield _check_text(
                workdir.dataset / name, name, expected, account, assembled and split not in thinned
            )
    imported = (row.speech for row in workdir.features if row.speech and row.speech.imported)
    archives = {each.rpartition(":")[0] for row in imported for each in (row.cmvn, *row.matrices.values())}
    for path in map(workdir.resolve, sorted(archives)):
        if (official := description().archives.get(path.name)) and path.exists():
            note = "" if sha1(path) == official else "the copy's archive; only whole matrices of it are used"
            yield Check(workdir.relative(path), DIFFERS if note else MATCH, note)


def _check_text(path: Path, name: str, expected: Expected, account: Account, whole: bool) -> Check:
    if not path.exists():
        return Check(name, ABSENT)
    if sha1(path) == expected.checksums[name]:
        return Check(name, MATCH)
    split = path.parent.name
    code = path.suffix[1:]
    modality = expected.texts.get(code, FETCHED)
    held = account.held[split][modality].sentences
    official = expected.counts.get(split, {}).get(code, expected.sizes[split].sentences)
    if held == official and account.held[split][FETCHED].sentences != expected.sizes[split].sentences:
        held, official = account.held[split][FETCHED].sentences, expected.sizes[split].sentences
    if held != official:
        return Check(name, PARTIAL, f"{held:,} of {official:,} sentences")
    if not whole:
        return Check(name, PARTIAL, "some sentences are excluded, or the dataset awaits `how2 assemble`")
    origins = account.text_origins[split]
    unsure = origins[recipe.CHANGED_SUBTITLES] + origins[recipe.COPY_2000H]
    if modality == "english" and unsure:
        return Check(name, DIFFERS, f"{unsure:,} sentences come from changed subtitles or the 2000h text")
    return Check(name, MISMATCH, "it has every sentence, so it or a copy's text has been altered")


def sha1(path: Path) -> str:
    """Return a file's SHA-1."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()
