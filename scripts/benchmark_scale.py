"""Time `assemble`, `stats`, `status` and a run with nothing to do on generated work folders.

    python scripts/benchmark_scale.py [VIDEOS]...

Every manifest, ledger and output file is there as after a real run, but the media files are empty.
80,000 videos take 3.7 million inodes, which `df -i` shows.
"""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from how2 import records
from how2.common.console import progress, table
from how2.pipeline import config
from how2.runner.corpus import run_on_corpus
from how2.runner.fingerprints import FolderHash, hash_listing
from how2.runner.ledger import Entry, Ledger, rows_digest
from how2.runner.plan import Plan
from how2.runner.stage import Stage
from how2.stages.visual import VisualSettings
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode

SENTENCES, WORDS, WORD_SECONDS = 14, 20, 0.29


class Generator:
    """Each method is named after a stage, and returns one video's rows."""

    def __init__(self, workdir: Workdir) -> None:
        self._workdir = workdir
        self._random = random.Random(0)
        self._words = [
            "".join(self._random.choices("etaoinshrdlucmfwyp", k=2 + n % 7)) for n in range(30_000)
        ]

    def file(self, path: str) -> str:
        target = self._workdir.resolve(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
        return path

    def fetch(self, video: str) -> Iterable[Any]:
        paths = {"media": f"videos/{video}.mp4", "subtitles": f"videos/{video}.en.vtt"}
        yield records.Video(id=video, summary=self._text(), duration=90, has_picture=True, **paths)

    def segment(self, video: str) -> Iterable[Any]:
        for n in range(SENTENCES):
            yield records.Sentence(
                id=f"{video}_{n}", video_id=video, text=self._text(), start=6 * n, end=6 * n + 6
            )

    def align(self, video: str) -> Iterable[Any]:
        for row in self._workdir.sentences.of(video):
            times = [round(row.start + n * WORD_SECONDS, 3) for n in range(WORDS + 1)]
            words = list(map(records.Word, row.text.split(), times, times[1:]))
            for word in words:
                word.packed_phones = "W 62 ER1 171 D 238 Z"
            fields = {"start": times[0], "end": times[-1], "score": 0.9, "keep": True, "words": words}
            yield records.Alignment(id=row.id, video_id=video, text=row.text, **fields)

    def cut(self, video: str) -> Iterable[Any]:
        recording = self.file(f"clips/{video}/{video}.wav")
        for row in self._workdir.alignments.of(video):
            audio, picture = (self.file(f"clips/{video}/{row.id}.{kind}") for kind in ("wav", "mp4"))
            fields = {"start": row.start, "end": row.end, "recording": recording, "checksum": "0" * 16}
            yield records.Clip(id=row.id, video_id=video, audio=audio, video=picture, **fields)

    def speech(self, video: str) -> Iterable[Any]:
        ids = [f"{video}_{n}" for n in range(SENTENCES)]
        archive, cmvn = (self.file(f"features/speech/{video}/{name}.ark") for name in ("feats", "cmvn"))
        matrices = {name: f"{archive}:{100_000 * n}" for n, name in enumerate(ids)}
        clips = dict.fromkeys(ids, "0" * 16)
        yield records.SpeechFeatures(
            video_id=video, model="", cmvn=f"{cmvn}:12", matrices=matrices, clips=clips
        )

    def visual(self, video: str) -> Iterable[Any]:
        names = ("windows", "times", "pooled", "sentences")
        files = {name: self.file(f"features/visual/{video}/{name}.npy") for name in names}
        spans = {row.id: (row.start, row.end) for row in self._workdir.clips.of(video)}
        yield records.VisualFeatures(video_id=video, model=VisualSettings().model, spans=spans, **files)

    def text(self, video: str) -> Iterable[Any]:
        yield records.TextFeatures(
            video_id=video, model="", normalised={"en": self.file(f"features/text/{video}/en.txt")}
        )

    def _text(self) -> str:
        # Zipf's law, roughly.
        ranks = (int(len(self._words) ** self._random.random()) - 1 for _ in range(WORDS))
        return " ".join(self._words[rank] for rank in ranks).capitalize() + "."


def generate(workdir: Workdir, videos: int) -> None:
    generator = Generator(workdir)
    with workdir.locked():
        config.remember(workdir, {"fetch": {"sources": ["videos"]}})
        for number in range(videos):
            for suffix in (".mp4", ".en.vtt"):
                generator.file(f"videos/video{number:06}{suffix}")
        workdir.failures.write([])
        for stage in config.open_stages(workdir):
            stage.context.refresh()
            if isinstance(stage, Stage) and hasattr(generator, stage.name):
                record_stage(stage, getattr(generator, stage.name))
            elif stage.name == "features":
                run_on_corpus(stage)


def record_stage(stage: Any, rows_of: Callable[[str], Iterable[Any]]) -> None:
    stage.prepare()
    ledger = stage.ledger()
    plan = Plan(stage, ledger)
    for video, made_from in progress(plan.fingerprints.items(), label=f"generate {stage.name}", unit="video"):
        rows, files = encode(rows_of(video)), None
        if stage.output_folder and stage.name != "fetch":
            files = FolderHash(hash_listing(stage.workdir.address(stage.path(video))), "")
        ledger.record(
            video, Entry(made_from, plan.threshold, rows_digest(rows), files, None, stage.version), rows
        )
    ledger.commit(plan.fingerprints)


@contextmanager
def halfway_through_align(workdir: Workdir) -> Iterator[None]:
    """The folder as a running `how2 align --force` has it."""
    ledger = Ledger(workdir, "align", workdir.alignments)
    try:
        for video, entry in list(ledger.entries.items())[::2]:
            ledger.record(video, entry, ledger.rows(video))
        yield
    finally:
        (workdir.state / "align.journal").unlink()


def measure(workdir: Workdir, command: str, expected: str) -> str:
    started = time.perf_counter()
    # The peak is read from within: a child's own count starts from this process's size.
    code = (
        "import atexit, how2.cli; "
        "atexit.register(lambda: print(open('/proc/self/status').read())); how2.cli.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *command.split(), "-w", workdir.root], capture_output=True, text=True
    )
    seconds = time.perf_counter() - started
    if done.returncode or expected not in done.stdout + done.stderr:
        sys.exit(f"how2 {command} did not say {expected!r}:\n{done.stdout}{done.stderr}")
    kilobytes = int(done.stdout.partition("VmHWM:")[2].split()[0])
    return f"{seconds:.1f} s, {kilobytes / 1024:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=int, nargs="*", default=[8_000, 80_000])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="generate into this folder, and reuse it")
    arguments = parser.parse_args()
    rows: list[tuple[str, ...]] = [
        ("videos", "sentences", "assemble", "stats", "status", "idle run", "status in mid-run")
    ]
    for videos in arguments.videos:
        with TemporaryDirectory() as folder:
            workdir = Workdir(Path(arguments.keep or folder) / str(videos))
            if not workdir.features.exists():
                generate(workdir, videos)
            (workdir.state / "assignments.json").unlink(missing_ok=True)
            workdir.members.path.unlink(missing_ok=True)
            steps = {
                "assemble": "The dataset is in",
                "stats --where duration<6": "would keep",
                "status": "Next: how2 report",
                "run": "Nothing to do",
            }
            figures = [measure(workdir, *step) for step in steps.items()]
            with halfway_through_align(workdir):
                figures.append(measure(workdir, "status", "Next: how2 align"))
            rows.append((f"{videos:,}", f"{videos * SENTENCES:,}", *figures))
    print(table(rows, ">>>>>>>"))


if __name__ == "__main__":
    main()
