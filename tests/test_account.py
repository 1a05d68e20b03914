import csv

from how2.pipeline import config
from how2.processing.sources.lists import read_video_ids
from how2.records import Failure
from how2.tools.verify.account import Account
from tests.corpora import Line, Talk, build_corpus

WHOLE = [Line("Tie it.", translations={"pt": "Amarre."})]


def test_missing_csv_has_a_reason_in_every_row_and_reads_back_as_ids(tmp_path):
    videos = [
        Talk("-d5dN54tH2E", WHOLE, "val", summary="Knots.", official=True),
        Talk("_no_media__", WHOLE, "dev5", summary="Knots.", official=True, media=False),
        Talk("no_texts___", [Line(None)], official=True, picture=False),
        Talk("zz_private_", WHOLE, summary="Knots.", official=True, media=False),
    ]
    private = Failure(video_id="zz_private_", stage="fetch", reason="private", detail="", set_aside=False)
    workdir = build_corpus(tmp_path / "work", videos, features=True, failures=[private], width=4)
    workdir.resolve("300h").write_text("{}")

    Account(workdir, config.build({"fetch": {"subset": "300h"}})).take(tmp_path / "account")

    path = tmp_path / "account/missing.csv"
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert rows[0]["missing"] == "video"
    assert {row["video_id"]: row["reasons"] for row in rows} == {
        "'-d5dN54tH2E": "waiting",
        "_no_media__": "no_media",
        "no_texts___": "no_text no_translation no_picture no_summary",
        "zz_private_": "private no_media",
    }
    assert read_video_ids(path) == {video.id: video.split for video in videos}
