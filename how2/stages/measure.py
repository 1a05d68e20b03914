"""A stage that measures kept sentences, and so adds columns. A user's own stage is one."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from how2.example import Example
from how2.records import SAMPLE_RATE, Clip
from how2.runner.plan import Plan
from how2.runner.stage import ALL_FIELDS, Context, Inputs, OwnSettings, Stage
from how2.stages.align import Align
from how2.stages.segment import Segment
from how2.workdir.catalog import join
from how2.workdir.columns import Column


class _ExampleAt16Khz(Example):
    """A sentence as measures hear it, so that none of them depends on `--sample-rate`."""

    sample_rate = SAMPLE_RATE


class Measure(Stage[OwnSettings]):
    """Writes manifests/<name>.jsonl. A subclass gives its `name` and `columns`, and writes `measure`."""

    inputs = {"videos": ("media",)} | dict.fromkeys(["sentences", "alignments", "clips"], ALL_FIELDS)
    needs = ("sentences",)
    is_optional = True
    nothing_to_do = "no video has sentences"
    results = "measures"

    def __init__(self, context: Context, command: str, settings: OwnSettings) -> None:
        super().__init__(context, command, settings)
        self.writes, self.output_folder = self.name, f"stages/{self.name}"

    def table_columns(self) -> list[Column]:
        return [replace(each, manifest=self.name) for each in super().table_columns()]

    def measure(self, examples: list[Example], folder: Path) -> Iterable[dict[str, Any]]:
        """Yield a row for each of a video's kept sentences, with its `id` and a field for each column."""
        raise NotImplementedError

    def process(self, inputs: Inputs, folder: Path) -> Iterator[dict[str, Any]]:
        post_edits = inputs.by_name.get("post_edits", {})
        entry = join(inputs.video, inputs.by_name, post_edits, [*Segment.columns, *Align.columns])
        kept = (each for each in entry.sentences if each.kept)
        examples: list[Example] = [_ExampleAt16Khz(self.workdir, entry, each) for each in kept]
        for row in self.measure(examples, folder) if examples else ():
            yield {"video_id": None} | row | {"video_id": inputs.video.id}

    def has_known_columns(self) -> bool:
        """Return whether `columns` is complete before the stage runs."""
        return True

    def waiting(self) -> set[str]:
        """Return the videos that have yet to be measured, or that met a passing fault."""
        ledger = self.ledger()
        return Plan(self, ledger).outdated | {each.video_id for each in ledger.failures() if each.retryable}


class SoundMeasure(Measure[OwnSettings]):
    """A measure that reads no text, so a clip is measured again only if its samples change."""

    inputs = {
        "videos": ("media", "audio_track"),
        "alignments": ("id", "audio_track", "audio_channel"),
        "clips": ("id", "checksum"),
    }
    cheap_inputs = ("alignments", "clips")
    needs = ("clips",)
    needs_media = True
    nothing_to_do = "no video has clips"

    @abstractmethod
    def measure_clips(self, inputs: Inputs, clips: list[Clip]) -> Iterable[dict[str, Any]]:
        """Yield a row for each of some of a video's clips, with its `id` and a field for each column."""

    def process(self, inputs: Inputs, folder: Path) -> Iterator[dict[str, Any]]:
        clips: dict[str, Clip] = {clip.id: clip for clip in inputs["clips"]}
        earlier = inputs.earlier_of(self.version)
        known = {row["checksum"]: row for row in (earlier.rows if earlier else ()) if row["checksum"]}
        new = [clip for clip in clips.values() if clip.checksum not in known]
        measured = {row["id"]: row for row in self.measure_clips(inputs, new)} if new else {}
        for clip in clips.values():
            identity = {"id": clip.id, "video_id": clip.video_id, "checksum": clip.checksum}
            yield identity | (measured.get(clip.id) or known[clip.checksum]) | identity
