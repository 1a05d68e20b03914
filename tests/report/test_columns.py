"""The page shows whatever columns the stages declare."""

import pytest

from how2 import Corpus
from how2.common.reasons import describe
from tests.commands import how2
from tests.report.pages import write_report
from tests.videos import vtt

STAGE = """
import how2


class Letters(how2.CustomStage):
    columns = [how2.Column("letters", int, "characters", "The length of the <b>text</b>.")]

    def process(self, examples, folder):
        for example in examples:
            text = example.text
            yield {"id": example.id, "letters": len(text), "asks": "?" in text, "box": [1, 2.5]}
"""


@pytest.mark.slow
def test_a_users_columns_and_what_keep_leaves_out_are_shown(tmp_path, visit):
    (tmp_path / "talk.en.vtt").write_text(vtt("Take a rope.", "Ready?", "Pull it now."))
    (tmp_path / "letters.py").write_text(STAGE)
    (tmp_path / "letters.yaml").write_text("stages: {size: {class: letters.Letters}}")
    work = tmp_path / "work"
    how2(
        "run",
        tmp_path / "talk.en.vtt",
        "-c",
        tmp_path / "letters.yaml",
        "--keep",
        "letters > 6",
        "-j",
        1,
        "-w",
        work,
    )

    report = visit(write_report(work))
    report.click("Set aside")

    assert report.listed() == ["talk_1"] and "--keep" in report.text("#facts")
    assert "letters 6" in report.text("#facts") and "letters 6" in report.text("#list")
    assert "letters > 6" in report.text("#about") and report.text("#mark-count") == "0"
    assert report.table("losses")[describe("fails_keep").explanation][1] == "−1"
    values = report.table("values")
    assert values["letters"] == ["6", "The length of the <b>text</b>. (characters)"]
    assert [values[name][0] for name in ("asks", "box", "score")] == ["true", "1, 2.5", "–"]
    assert list(values) == list(Corpus(work)["train"][0].columns)
    assert all(report.page.locator(f"#column-{name}").count() == 1 for name in values)
    assert "letters (characters) median 12" in report.text("#column-letters figcaption")
    assert report.table("numbers-letters") == {"6": ["0", "1"], "12": ["2", "0"]}
    assert report.table("numbers-asks") == {"False": ["", "2"], "True": ["", "1"]}
