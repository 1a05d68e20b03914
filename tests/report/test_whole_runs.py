"""The report of what the pipeline really made."""

import shutil
from statistics import median

import pytest

from tests.commands import how2, rows
from tests.report.pages import write_report


@pytest.mark.slow
def test_a_video_clip_plays_with_its_words(sample_workdir, tmp_path, visit):
    report = visit(write_report(sample_workdir, "--out", tmp_path))
    row = next(row for row in rows(sample_workdir, "alignments") if row["keep"] and len(row["words"]) > 8)
    report.search(row["id"])

    lit = report.hear(lambda: report.click("Play"))

    assert report.page.locator("#media").is_visible()
    assert len(lit) > 1
    for text, time, name in lit:
        times = [(word["start"], word["end"]) for word in row["words"] if word["text"] == text]
        assert any(start and start - 0.03 <= row["start"] + time <= end + 0.03 for start, end in times)
        assert name == f"{row['id']}.mp4"


@pytest.mark.slow
def test_assemble_excludes_what_was_marked(sample_workdir, tmp_path, visit):
    root = shutil.copytree(sample_workdir, tmp_path / "work")
    before = {sentence for member in rows(root, "splits") for sentence in member["sentences"]}
    report = visit(write_report(root))
    report.search("boil-an-egg_1")
    report.click("Bad sentence")
    report.search("paint-a-wall")
    report.click("Bad video")
    report.download(tmp_path / "exclude.txt")

    how2("assemble", "-w", root, "--exclude", tmp_path / "exclude.txt")

    after = {name for path in root.glob("dataset/data/*/id") for name in path.read_text().split()}
    marked = {"boil-an-egg_1", *(name for name in before if name.startswith("paint-a-wall"))}
    assert before - after == marked
    losses = visit(write_report(root)).table("losses")
    assert losses["On an exclusion list"][:2] == ["−1", f"−{len(marked)}"]


@pytest.mark.slow
def test_a_run_takes_the_pages_correction_and_lifts_what_was_unmarked(sample_workdir, tmp_path, visit):
    root = shutil.copytree(sample_workdir, tmp_path / "work")
    (tmp_path / "first.txt").write_text("paint-a-wall_1\n")
    how2("assemble", "-w", root, "--exclude", tmp_path / "first.txt")
    report = visit(write_report(root))
    report.search("paint-a-wall_1")
    report.click("Bad sentence")
    report.search("boil-an-egg_1")
    report.click("Edit text")
    written = report.page.input_value("#right-text")
    right = written.replace(" and ", ", and ")
    report.page.fill("#right-text", right)
    report.click("Save")
    marks = report.save("Download marks", tmp_path / "exclude.txt")
    corrections = report.save("Download corrections", tmp_path / "corrections.csv")

    how2("run", "-w", root, "--exclude", marks, "--corrections", corrections)

    text = "".join(path.read_text() for path in root.glob("dataset/data/*/text.id.en"))
    assert right != written and f"boil-an-egg_1 {right}\n" in text and "paint-a-wall_1 " in text
    report = visit(write_report(root))
    report.search("boil-an-egg_1")
    assert report.text("#corrected") == f"BEFORE CORRECTION\n{written}"


@pytest.mark.slow
def test_the_page_says_when_the_dataset_on_disk_is_out_of_date(sample_workdir, tmp_path, visit):
    root = shutil.copytree(sample_workdir, tmp_path / "work")
    how2("run", "-w", root)
    report = visit(write_report(root))
    assert report.page.locator("#outdated").count() == 0
    sentences = report.table("splits")["all"][2]

    settings = root.joinpath("settings.yaml").read_text()
    root.joinpath("settings.yaml").write_text(f"{settings}segment: {{max_words: 5}}\n")
    assert "segment has work to do" in visit(write_report(root)).text("#outdated")

    root.joinpath("settings.yaml").write_text(settings)
    threshold = median(row["score"] for row in rows(root, "alignments") if row["keep"])
    how2("align", "-w", root, "--min-score", threshold)
    report = visit(write_report(root))
    notice = report.text("#outdated")
    assert "older than the manifests" in notice and "not that dataset's" in notice
    assert f"{sentences} sentences" in notice and report.table("splits")["all"][2] != sentences
    assert f"threshold {threshold}" in report.text("#facts")


@pytest.mark.slow
def test_the_official_splits_have_the_sizes_in_the_paper(shared, tmp_path, visit):
    copies = ["--from", shared / "data/how2-release", "--from", shared / "data/how2-copy"]
    how2(
        "fetch", "-w", tmp_path, "--subset", "300h", "--split", "val", "--split", "dev5", "--offline", *copies
    )
    how2("segment", "-w", tmp_path)
    how2("assemble", "-w", tmp_path)

    splits = visit(write_report(tmp_path)).table("splits")

    assert splits["val"][:4] == ["150", "3.2", "2,022", "5.8"]
    assert splits["dev5"][:4] == ["175", "3.7", "2,305", "5.8"]
