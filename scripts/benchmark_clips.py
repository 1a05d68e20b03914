"""Compare `how2 cut -j 1` with one ffmpeg call per sentence, at the same encoder settings.

    python scripts/benchmark_clips.py [VIDEOS]

Both run on one thread. ffmpeg seeks to each sentence, and writes its WAV and its MP4 in one call.
Only how2 also writes each video's whole sound.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from media_benchmarks import (
    Command,
    argument_parser,
    clip_seconds,
    cut_corpus,
    how2,
    megabytes,
    require,
    timed,
)

from how2.common.files import write_lines
from how2.processing.media.mp4 import AAC_OPTIONS, AUDIO_BIT_RATE, X264_PARAMETERS, Encoding
from how2.records import SAMPLE_RATE, Clip
from how2.workdir.folder import Workdir

SETTINGS = Encoding()
READING = ["-nostdin", "-y", "-v", "error", "-filter_threads", "1", "-threads", "1"]
SOUND = ["-ac", "1", "-ar", str(SAMPLE_RATE)]
MP4 = [
    *("-c:v", "libx264", "-crf", str(SETTINGS.crf), "-preset", SETTINGS.preset),
    *("-x264-params", X264_PARAMETERS, "-threads", "1", "-pix_fmt", "yuv420p", "-vsync", "vfr"),
    *("-c:a", "aac", "-b:a", str(AUDIO_BIT_RATE), "-aac_coder", AAC_OPTIONS["aac_coder"], *SOUND),
    *("-movflags", "+faststart"),
]


def ffmpeg(media: Path, clip: Clip, folder: Path) -> Command:
    """Return the ffmpeg call that writes one clip's files to `folder`."""
    span = ["-ss", f"{clip.start:.6f}", "-t", f"{clip.end - clip.start:.6f}"]
    video = [*MP4, folder / f"{clip.id}.mp4"] if clip.video else []
    return ["ffmpeg", *READING, *span, "-i", media, *SOUND, folder / f"{clip.id}.wav", *video]


def compare(workdir: Workdir, with_video: bool, folder: Path) -> None:
    """Time both ways of cutting the work folder's clips, and print the figures."""
    settings = f"cut: {{video: {with_video}, crf: {SETTINGS.crf}, preset: {SETTINGS.preset}}}"
    write_lines(folder / "config.yaml", [settings])
    ours = timed([how2(workdir, "cut", "-j", "1", "--force", "-c", folder / "config.yaml")])
    clips = list(workdir.clips)
    videos = {video.id: video for video in workdir.videos if video.id in workdir.clips.blocks()}
    theirs = timed(ffmpeg(workdir.resolve(str(videos[clip.video_id].media)), clip, folder) for clip in clips)
    hours = sum(video.duration or 0 for video in videos.values()) / 3600
    print(
        f"{'Audio and video' if with_video else 'Audio'}: {len(clips)} clips, "
        f"{clip_seconds(workdir) / 60:.1f} minutes, from {60 * hours:.1f} minutes in {len(videos)} videos"
    )
    print(f"  ffmpeg  {theirs}")
    print(
        f"  how2    {ours}  {theirs.cpu / ours.cpu:.2f}x in CPU, {theirs.wall / ours.wall:.2f}x in wall time"
    )
    wavs, mp4s = (megabytes((workdir.root / "clips").rglob(pattern)) for pattern in ("*.wav", "*.mp4"))
    if with_video:
        print(f"  MP4s: ffmpeg {megabytes(folder.glob('*.mp4')):.1f} MB, how2 {mp4s:.1f} MB")
    print(f"  Per hour of video: {ours.cpu / hours:.0f} s CPU, {(wavs + mp4s) / hours:.0f} MB")


def main() -> None:
    """Compare without video, then with it."""
    parser = argument_parser(__doc__, minutes=30)
    parser.add_argument("--video-minutes", type=float, default=3, help="the same, for clips with video")
    arguments = parser.parse_args()
    require(parser, "ffmpeg")
    for with_video, minutes in ((False, arguments.minutes), (True, arguments.video_minutes)):
        with TemporaryDirectory() as name:
            folder = Path(name)
            compare(cut_corpus(arguments.videos, minutes, folder), with_video, folder)


if __name__ == "__main__":
    main()
