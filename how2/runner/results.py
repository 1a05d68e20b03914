"""A stage's results, and their moves between its ledger and the held ones.

At every moment each result is in one of the two or in both, so a kill loses none.
"""

import os
from collections.abc import Set
from typing import Any

from msgspec.structs import replace

from how2.common.errors import Flag, Unusable
from how2.common.files import replace_folder
from how2.records import Failure, Video
from how2.runner.fingerprints import hash_folder
from how2.runner.held import Held
from how2.runner.ledger import Entry, rows_digest
from how2.runner.plan import load_inputs, renewal_marker, thresholds_fingerprint, videos_of
from how2.runner.stage import EarlierResult, Stage
from how2.runner.worker import Result, separate

# A video's entry while its files are being moved. It matches no fingerprint.
_VACANT = Entry("", "", None, None, None)


class Results:
    """The results of one stage that are in use, and those that are held."""

    def __init__(self, stage: Stage[Any]) -> None:
        self._stage = stage
        stage.manifest.mend()
        self.ledger = stage.ledger()
        self.held = Held(stage)
        # The results with rows that were in use when the run began, and are held now.
        self.released: dict[str, Entry] = {}
        self._was_unfinished = self.ledger.exists() and not self.ledger.is_committed()
        self._lost = self.ledger.lost()
        self._changed: set[str] = set()

    def __getitem__(self, video_id: str) -> Entry:
        """Return a video's entry in the ledger, or an empty one."""
        return self.ledger.entries.get(video_id, _VACANT)

    def add(self, video_id: str, made_from: str, threshold: str, result: Result, costly: str | None) -> None:
        """Move a new result's files into place and record its rows."""
        stage, failure = self._stage, self._failure(video_id, result.problem)
        entry = Entry(
            made_from, threshold, rows_digest(result.rows), result.files, failure, stage.version, costly
        )
        self._make_way(video_id, entry)
        self.held.vacate(video_id)
        if result.files and result.folder and stage.output_folder:
            replace_folder(result.folder, stage.workdir.resolve(stage.path(video_id)))
        self.ledger.record(video_id, entry, result.rows)

    def earlier(self, video_id: str, costly: str | None) -> EarlierResult | None:
        """Return an intact result, in use or held, that has this `costly_fingerprint`."""
        in_use = self[video_id]
        for entry in [in_use, *(each.entry for each in self.held.of(video_id))] if costly else ():
            if entry.costly_fingerprint != costly:
                continue
            rows = self.ledger.rows(video_id) if entry is in_use else self.held.read(video_id, entry)
            folder = self.held.files(video_id, entry)
            if (
                rows
                and rows_digest(rows) == entry.rows
                and (not entry.files or entry.files == hash_folder(folder))
            ):
                return EarlierResult(self._stage.manifest.decode(rows), folder, entry.version)
        return None

    def take_back(self, video_id: str, entry: Entry) -> bool:
        """Put a held result in use, and return whether it was whole."""
        if (rows := self.held.read(video_id, entry)) is None:
            return False
        self._make_way(video_id, entry)
        self.held.put_in_place(video_id, entry)
        self.ledger.record(video_id, entry, rows)
        self.held.discard(video_id, entry)
        return True

    def judge(self, video: Video, threshold: str) -> None:
        """Give a video's rows their verdicts under the thresholds that have this fingerprint."""
        stage = self._stage
        rows = stage.manifest.decode(self.ledger.rows(video.id))
        judged, problem = separate(stage.judge(load_inputs(stage, video), rows))
        failure = self._failure(video.id, problem) if stage.judges_videos else self[video.id].failure
        entry = replace(self[video.id], threshold=threshold, rows=rows_digest(judged), failure=failure)
        self.ledger.record(video.id, entry, judged)

    def commit(self, videos: list[str]) -> int:
        """Make the manifest hold these videos, and return how many others' rows are held from now on."""
        held = sum(map(self._release, sorted(self.ledger.entries.keys() - videos)))
        self.ledger.commit(each for each in videos if self[each].fingerprint)
        return held

    def delete(self, video_ids: Set[str]) -> None:
        """Delete these videos' rows and entries without holding them."""
        if self.ledger.exists():
            self.ledger.commit(sorted(self.ledger.entries.keys() - video_ids))
        if self._was_unfinished:
            self.ledger.begin()

    def restore(self, failed: "Results") -> None:
        """Put the results that a failed run released back in use, with the verdicts that they had."""
        for video_id, entry in failed.released.items():
            self.take_back(video_id, entry)
        threshold = thresholds_fingerprint(self._stage)
        for video in videos_of(self._stage) if self._stage.thresholds else ():
            if self[video.id].rows and self[video.id].threshold != threshold:
                self.judge(video, threshold)
        self.commit(sorted(self.ledger.entries))
        if failed._was_unfinished:
            self.ledger.begin()
        if failed.released and self.mixes_versions():
            renewal_marker(self._stage).touch()

    def mixes_versions(self) -> bool:
        """Return whether the rows in use were made by more than one version of the stage."""
        return len({entry.version for entry in self.ledger.entries.values() if entry.rows}) > 1

    def _release(self, video_id: str, successor: Entry = _VACANT) -> bool:
        """Hold a video's result, unless its `successor` only makes it again. Return whether rows are held."""
        entry = self[video_id]
        is_same = (entry.fingerprint, entry.version) == (successor.fingerprint, successor.version)
        is_remade = is_same and (successor.rows or not entry.rows)
        if not entry.fingerprint or is_remade or is_passing_fault(entry) or video_id in self._lost:
            return False
        self.held.add(video_id, entry, self.ledger.rows(video_id))
        if entry.rows and video_id not in self._changed:
            self.released[video_id] = entry
        return bool(entry.rows)

    def _make_way(self, video_id: str, successor: Entry) -> None:
        self._release(video_id, successor)
        if self[video_id].files:
            self.ledger.record(video_id, _VACANT, b"")
        self._lost.discard(video_id)
        self._changed.add(video_id)

    def _failure(self, video_id: str, problem: Unusable | None) -> Failure | None:
        if problem is None:
            return None
        return Failure(
            video_id=video_id,
            stage=self._stage.command,
            reason=problem.reason,
            # Without the folder's own path, the row stays true after a move.
            detail=problem.detail.replace(f"{self._stage.workdir.root}{os.sep}", ""),
            retryable=problem.retryable,
            set_aside=not isinstance(problem, Flag),
        )


def is_passing_fault(entry: Entry) -> bool:
    """Return whether an entry records nothing but a failure that the next run tries again."""
    return bool(entry.failure and entry.failure.retryable and not entry.rows)
