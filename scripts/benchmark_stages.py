"""Time and disk per hour of video for each stage, and what a second job gains.

    python scripts/benchmark_stages.py [VIDEOS]

The videos are repeated up to `--minutes`, and up to `--long-minutes` for the stages that take seconds.
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from media_benchmarks import argument_parser, how2, megabytes, repeated, timed

from how2.common.console import table
from how2.workdir.folder import Workdir

SPEECH = ["extract-features", "--only", "speech"]
# Each stage's command, and what it writes.
QUICK = {
    "fetch": (["fetch"], "manifests/videos.jsonl"),
    "segment": (["segment"], "manifests/sentences.jsonl"),
    "align": (["align"], "manifests/alignments.jsonl"),
    "cut --no-video": (["cut", "--no-video"], "clips/*/*"),
    "speech features": (SPEECH, "features/speech/*/*"),
    "text features": (["extract-features", "--only", "text"], "features/text/*/*"),
    "assemble": (["assemble"], "dataset/**/*"),
}
SLOW = {
    "cut": (["cut", "--video"], "clips/*/*"),
    "visual features": (["extract-features", "--only", "visual"], "features/visual/*/*"),
}


def costs(workdir: Workdir, hours: float, stages: dict[str, tuple[list[str], str]]) -> list[tuple[str, ...]]:
    rows = []
    for name, (command, outputs) in stages.items():
        timing = timed([how2(workdir, *command, "--force", "-j", "1")])
        size = megabytes(path for path in workdir.root.glob(outputs) if path.is_file())
        rows.append((name, f"{timing.cpu / hours:.1f}", f"{size / hours:.1f}", f"{hours:.1f}"))
    return rows


def gain(workdir: Workdir, name: str, command: list[str], rounds: int) -> str:
    """One job and two take turns, since a shared machine's speed drifts."""
    walls = [
        [timed([how2(workdir, *command, "--force", "-j", jobs)]).wall for jobs in "12"] for _ in range(rounds)
    ]
    one, two = map(median, zip(*walls, strict=True))
    gains = sorted(alone / shared for alone, shared in walls)
    return (
        f"{name}: {one:.1f} s with one job and {two:.1f} s with two; {median(gains):.2f} times as fast "
        f"(the median of {rounds} rounds, from {gains[0]:.2f} to {gains[-1]:.2f})"
    )


def main() -> None:
    parser = argument_parser(__doc__, minutes=15)
    parser.add_argument("--long-minutes", type=float, default=300)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        workdir, hours = repeated(arguments.videos, arguments.long_minutes, Path(folder) / "long")
        rows = costs(workdir, hours, QUICK)
        print(gain(workdir, "speech features", SPEECH, rounds=9), flush=True)
        print(gain(workdir, "align", ["align"], rounds=3), flush=True)
        workdir, hours = repeated(arguments.videos, arguments.minutes, Path(folder) / "short")
        timed(how2(workdir, stage) for stage in ("segment", "align"))
        rows += costs(workdir, hours, SLOW)
    print(table([("per hour of video", "CPU s", "MB", "hours measured"), *rows], "<>>>"))


if __name__ == "__main__":
    main()
