"""Editing, the lists and the layout, in Chromium and in Firefox, and in several scripts."""

import pytest

from how2.records import Failure
from tests.corpora import Line, Talk, build_corpus
from tests.report.pages import write_report

pytestmark = pytest.mark.slow

MACHINE = {"origin": "machine", "confidence": 0.95}
LONG = "Take the long end of the rope and pass it twice around the post before you pull. " * 5
_CUT_OFF = """() => [...document.querySelectorAll("main *")].filter((each) => {
  const { left, right, width } = each.getBoundingClientRect();
  return width && each.checkVisibility() && (left < -1 || right > document.documentElement.clientWidth + 1);
}).map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    heard = [
        Line("Tie the not now.", 0.99, fields=MACHINE),
        Line("Thanks for watching.", 0.98, "doubtful_text", fields=MACHINE | {"confidence": 0.2}),
        Line("Pull tight.", 0.99, fields={"origin": "machine", "written": "Pull tied."}),
    ]
    read = [
        Line("Excluded, and perfect.", 1.0, excluded=True),
        Line("Mumble.", 0.1),
        Line("Nearly.", 0.49),
        Line(LONG, 0.9, "clip_too_long"),
        *["Des bœufs à Łódź.", "Die Straße – ΟΔΟΣ.", "Plain boeufs."],
    ]
    detail = f"No subtitles beside {'a_very_long_name_' * 6}.mp4."
    failures = [Failure(video_id="gone" * 12, stage="fetch", reason="no_subtitles", detail=detail)]
    videos = [Talk("heard", heard), Talk("read", read)]
    workdir = build_corpus(tmp_path_factory.mktemp("corpus"), videos, clips=True, failures=failures)
    workdir.settings.write_text("align: {min_confidence: 0.65, max_duration: 20}\n")
    return write_report(workdir.root)


def test_an_edit_outlasts_any_click_and_its_box_grows(page, visit_in_each):
    report = visit_in_each(page)
    report.search("heard_")
    report.press("Enter", "e", "End")
    height, marks = report.page.evaluate("editor.offsetHeight"), report.text("#mark-count")

    for selector in ("[role=option]", "#words button", "#play"):
        report.tap(selector)
        report.page.keyboard.type(" vex")
        report.page.wait_for_function("play.textContent === 'Play'")
    report.tap("#sentence-id")
    report.press("v", "x")
    report.tap("[role=option]:last-child")
    assert "Edit not saved" in report.text("[role=option]")
    report.tap("[data-view=lost]")
    report.search("heard_0")

    assert (
        report.page.evaluate("document.querySelector('#right-text').value") == "Tie the not now." + " vex" * 3
    )
    assert report.text("#mark-count") == marks
    report.tap("#cancel")
    report.search("read_3")
    report.tap("#edit")
    assert report.page.evaluate("editor.offsetHeight") > height
    assert report.page.evaluate("editor.elements[0].scrollHeight <= editor.elements[0].clientHeight")


def test_a_pending_correction_is_shown_and_found_and_is_no_machine_text(page, visit_in_each):
    report = visit_in_each(page)
    report.search("heard_")
    assert report.texts("[role=option] .machine") == ["Machine text", "Machine text", ""]
    assert "1 of the 5 sentences" in report.text("#machine")

    report.correct("heard_0", "Tie the bowline now.")

    assert report.text("[role=option] .text") == "Tie the bowline now."
    report = visit_in_each(page)
    assert (report.search("not now"), report.search("BOWLINE")) == ([], ["heard_0"])
    assert report.text("[role=option] .text") == report.text("#words") == "Tie the bowline now."
    assert report.texts("#words button") == ["Tie", "the", "now."]
    assert "Tie the not now." in report.text("#corrected")
    assert report.texts(".workbench .machine") == ["", ""]


def test_near_misses_come_first_with_the_value_that_rejected_them(page, visit_in_each):
    report = visit_in_each(page)

    assert report.tap("[data-view=lost]") == ["read_2", "read_3", "heard_1", "read_1", "read_0"]
    assert report.texts("#list .failed") == ["score 0.49", "duration 25.5", "confidence 0.2", "score 0.1"]
    report.tap("[role=option]:nth-child(3)")
    assert report.texts("#facts .failed") == ["confidence 0.2, threshold 0.65"]


def test_a_chosen_origin_leaves_the_keys_and_the_links_of_the_losses_working(page, visit_in_each):
    report = visit_in_each(page)
    first, second = report.choose("#origin", "machine")

    report.press("j")
    assert report.text("#sentence-id") == second != first

    links = {report.tap(f"#losses [data-value='{number}']")[0] for number in range(1, 5)}
    assert links == {"heard_1", "read_0", "read_1", "read_3"}
    assert report.page.evaluate("document.querySelector('#origin').value") == ""


def test_search_finds_letters_as_they_are_typed(page, visit_in_each):
    report = visit_in_each(page)

    assert report.search("boeufs") == report.search("BŒUFS") == ["read_4", "read_6"]
    assert (report.search("lodz"), report.search("strasse - οδοσ")) == (["read_4"], ["read_5"])


def test_nothing_is_cut_off_on_a_phone(page, visit_in_each):
    report = visit_in_each(page)
    report.filter("text", "!=", "a" * 80)
    report.page.set_viewport_size({"width": 360, "height": 640})
    report.page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")

    assert report.page.evaluate(_CUT_OFF) == []


def test_an_arabic_corpus(tmp_path, visit_in_each):
    lines = [Line("اِرْبِطِ الحبـــل إلى العمود.", fields={"speaker": "ليلى"}), "اسحب الطرف."]
    build_corpus(tmp_path, [Talk("t", lines)], clips=True).settings.write_text("language: ar\n")
    report = visit_in_each(write_report(tmp_path))

    assert report.search("اربط الحبل الي") == report.search("ليلى") == report.tap("#speaker") == ["t_0"]
    report.correct("t_0", "اِرْبِطِ الخيط إلى العمود.")

    lefts = report.page.evaluate("[...words.children].map((each) => each.getBoundingClientRect().left)")
    assert len(lefts) == 4 and lefts == sorted(lefts, reverse=True)
    assert report.search("الخيط") == ["t_0"]
    assert report.page.evaluate("editor.elements[0].dir") == "rtl"


def test_a_chinese_corpus(tmp_path, visit_in_each):
    lines = [
        Line("把绳子绕过柱子，再拉紧。", fields={"speaker": "张伟"}),
        Line("好。", fields={"speaker": "李娜"}),
    ]
    build_corpus(tmp_path, [Talk("t", lines)], clips=True).settings.write_text("language: zh\n")
    report = visit_in_each(write_report(tmp_path))

    assert report.table("vocabulary")["zh, all"] == ["2", "11", "10"]
    assert report.search("柱子,再") == report.search("张 绳子") == ["t_0"]
    report.correct("t_1", "好的。")
    assert report.search("好的") == ["t_1"]
    report.tap("[data-view=all]")
    # Li comes before Zhang, though its character's code is the higher.
    assert report.choose("#sort", "speaker") == ["t_1", "t_0"]
    assert report.filter("text", "in", "绳子") == ["t_0"]
