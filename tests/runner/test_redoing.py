import json
import os
import shutil

import kaldiio
import pytest

from how2.workdir.folder import FORMAT
from tests.commands import how2, reasons, rows
from tests.runs import redone
from tests.videos import NAMES, contents, write_times


@pytest.mark.slow
def test_a_second_run_does_nothing_even_after_files_are_touched(finished):
    for path in (finished / "videos").iterdir():
        path.touch()
    before = {name: time for name, time in write_times(finished).items() if not name.startswith("state")}
    assert "Nothing to do" in how2("run", "-w", finished).stderr
    assert before.items() <= write_times(finished).items()


@pytest.mark.slow
def test_an_edited_subtitle_redoes_its_video_alone(finished):
    subtitles = finished / "videos/boil-an-egg.en.vtt"
    subtitles.write_text(subtitles.read_text().replace("you peel it.", "you"))
    assert json.loads(how2("status", "--json", "-w", finished).stdout)["stages"][1]["waiting"] == 1
    assert redone(finished) == dict.fromkeys(["fetch", "segment", "align", "cut", "speech", "text"], 1)
    assert "peel" not in "".join(path.read_text() for path in finished.glob("dataset/data/*/text"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "stages"),
    [
        (["--compress"], {"speech"}),
        (["--no-video"], {"cut"}),
        (["--best-hours", 9], set()),
        (["-j", 1], set()),
    ],
)
def test_a_setting_redoes_only_what_it_affects(finished, flags, stages):
    assert redone(finished, *flags) == dict.fromkeys(stages, 5)
    assert "Nothing to do" in how2("run", "-w", finished).stderr


@pytest.mark.slow
def test_a_new_threshold_realigns_nothing(finished, undisturbed):
    scores = sorted(row["score"] for row in rows(finished, "alignments"))
    assert scores[0] < scores[-1]
    assert "align" not in redone(finished, "--min-score", scores[-1])
    rejected = [row for row in rows(finished, "alignments") if not row["keep"]]
    assert {row["reason"] for row in rejected} == {"low_score"} and all(row["words"] for row in rejected)
    assert {row["id"] for row in rejected}.isdisjoint(row["id"] for row in rows(finished, "clips"))
    assert redone(finished, "--min-score", 0.5) == {}
    assert contents(finished, skip=("state", "settings.yaml")) == contents(
        undisturbed, skip=("state", "settings.yaml")
    )


@pytest.mark.slow
def test_lost_and_truncated_outputs_are_reported_and_remade(finished, undisturbed):
    (finished / f"clips/{NAMES[0]}/{NAMES[0]}_1.mp4").unlink()
    os.truncate(finished / f"features/speech/{NAMES[1]}/feats.ark", 100)
    (finished / "dataset/data/train/utt2spk").unlink()
    faults = json.loads(how2("verify", "--json", "-w", finished, status=1).stdout)["damage"]
    assert len(faults) == 3 and NAMES[0] in faults[0] and NAMES[1] in faults[1] and "utt2spk" in faults[2]
    alignments = finished / "manifests/alignments.jsonl"
    os.truncate(alignments, alignments.stat().st_size - 30)
    assert "alignments.jsonl" in how2("verify", "-w", finished, status=1).stdout
    (finished / "manifests/features.jsonl").unlink()
    assert redone(finished) == {"align": 1, "cut": 1, "speech": 1}
    assert contents(finished) == contents(undisturbed)


@pytest.mark.slow
def test_verify_finds_a_flipped_byte(finished):
    with (finished / f"clips/{NAMES[2]}/{NAMES[2]}_0.wav").open("r+b") as clip:
        clip.write(b"X")
    assert f"clips/{NAMES[2]}/ is corrupt" in how2("verify", "-w", finished, status=1).stdout
    assert "5 videos done" in how2("cut", "--force", "-w", finished).stderr
    how2("verify", "-w", finished)


@pytest.mark.slow
def test_a_video_that_is_spoilt_or_deleted_and_cleaned_leaves_no_trace(finished):
    for path in finished.glob(f"videos/{NAMES[0]}.*"):
        path.unlink()
    (finished / f"videos/{NAMES[1]}.en.vtt").write_text("WEBVTT\n")
    assert redone(finished) == {"fetch": 1} and reasons(finished) == {NAMES[1]: "empty_subtitles"}
    assert (finished / "clips" / NAMES[1]).exists()
    how2("clean", "--yes", "-w", finished)
    outputs = [path for name in ("clips", "features", "dataset") for path in (finished / name).rglob("*")]
    everything = b"".join(bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in outputs)
    assert [name for name in NAMES[:3] if name.encode() in everything] == [NAMES[2]]
    assert "1 video failed" in how2("segment", "--retry-failed", "-w", finished, status=1).stderr


@pytest.mark.slow
def test_a_moved_folder_goes_on(finished, tmp_path):
    moved = shutil.move(finished, tmp_path / "somewhere else")
    assert redone(moved) == {}
    matrices = kaldiio.load_scp(str(moved / "dataset/data/train/feats.scp"))
    assert {matrix.shape[1] for matrix in matrices.values()} == {43}


@pytest.mark.slow
def test_a_newer_format_is_refused(finished):
    (finished / "how2.json").write_text(f'{{"format": {FORMAT + 1}}}')
    for command in ("run", "status", "verify"):
        assert "upgrade how2" in how2(command, "-w", finished, status=1).stderr


@pytest.mark.slow
def test_status_notices_each_change_since_it_last_looked(finished):
    def waiting():
        stages = json.loads(how2("status", "--json", "-w", finished).stdout)["stages"]
        return {stage["name"]: stage["waiting"] for stage in stages if stage["waiting"]}

    assert "Earlier stages" not in how2("assemble", "--force", "-w", finished).stderr
    assert waiting() == {}
    (finished / "dataset/data/train/text").unlink()
    assert waiting() == {"assemble": 5}
    with (finished / f"videos/{NAMES[0]}.en.vtt").open("a") as subtitles:
        subtitles.write("\n00:30.000 --> 00:31.000\nOne more.\n")
    assert waiting() == {"segment": 1, "assemble": 5}
    (finished / "state/speech.ledger").unlink()
    assert waiting() == {"segment": 1, "speech": 5, "assemble": 5}
    sentences = finished / "manifests/sentences.jsonl"
    sentences.write_text(sentences.read_text().replace("peel", "eat"))
    assert waiting()["align"] == waiting()["text"] == 1
    (finished / "manifests/clips.jsonl").write_text("")
    assert waiting()["cut"] == 5
    (finished / "settings.yaml").write_text("align: {padding: 0.2}")
    assert waiting()["align"] == 5


@pytest.mark.slow
def test_the_longest_video_is_done_first(finished):
    # Cutting is slow enough that no two videos' files share a clock tick.
    how2("cut", "--force", "-j", 1, "-w", finished)
    durations = {video["id"]: video["duration"] for video in rows(finished, "videos")}
    written = sorted(durations, key=lambda name: max(write_times(finished / "clips" / name).values()))
    assert list(map(durations.get, written)) == sorted(durations.values(), reverse=True)


@pytest.mark.slow
def test_damage_is_found_among_so_many_folders_that_other_processes_list_them(finished, undisturbed):
    for number in range(8_000):
        (finished / f"features/speech/other-{number}").mkdir()
    (finished / "features/speech/loop").symlink_to("loop")
    assert "Nothing to do" in how2("run", "-j", 2, "-w", finished).stderr
    os.truncate(finished / f"features/speech/{NAMES[1]}/feats.ark", 100)
    shutil.rmtree(finished / f"features/speech/{NAMES[2]}")
    assert redone(finished, "-j", 2) == {"speech": 2}
    # Work on an earlier stage makes the run look again.
    (finished / f"clips/{NAMES[0]}/{NAMES[0]}_1.wav").unlink()
    (finished / f"features/speech/{NAMES[3]}/cmvn.ark").unlink()
    assert redone(finished, "-j", 2) == {"cut": 1, "speech": 1}
    assert contents(finished) == contents(undisturbed)
