import pytest

from how2.records import Failure
from how2.tools.report.listing import TEXTS_PER_PIECE
from tests.corpora import Line, Talk, build_corpus, talks
from tests.report.pages import write_report


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """More sentences than one piece of the page's data holds, with the ones to find in the last."""
    lines = [
        Line("Don’t let the café’s door slam.", 0.55, translations={"pt": "Não bata o portão."}),
        Line("Slam the door, don't let it rest.", 0.51),
        Line("Mumble.", 0.2),
        *["Again."] * 10,
    ]
    videos = [*talks(TEXTS_PER_PIECE // 50, sentences=50), Talk("zdoors", lines)]
    return write_report(build_corpus(tmp_path_factory.mktemp("corpus"), videos).root)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("CAFE'S", ["zdoors_0"]),
        ("portao", ["zdoors_0"]),
        ("slam  the door", ["zdoors_1", "zdoors_0"]),
        ("zdoors_1", ["zdoors_1", "zdoors_10", "zdoors_11", "zdoors_12"]),
        ("video00003_49", ["video00003_49"]),
        (".*", []),
    ],
)
def test_search_by_text_translation_or_id(page, visit, query, found):
    assert visit(page).search(query) == found


@pytest.mark.slow
def test_the_random_sample_spans_videos_and_survives_a_reload(page, visit):
    sample = visit(page).listed()
    report = visit(page)

    assert len({name.split("_")[0] for name in sample}) > 10
    assert report.listed() == sample
    report.click("Shuffle")
    assert report.listed() != sample


@pytest.mark.slow
def test_whole_words_come_before_parts_of_words(tmp_path, visit):
    lines = ["Start the part.", "Smart dealers.", "A deal on art.", "Modern art.", "The art deal."]
    report = visit(write_report(build_corpus(tmp_path, [Talk("art", lines)]).root))

    assert report.search("art") == ["art_2", "art_3", "art_4", "art_0", "art_1"]
    assert report.search("art deal") == ["art_4", "art_2", "art_1"]


@pytest.mark.slow
def test_the_random_order_and_the_place_in_it_last_through_a_check(tmp_path, visit):
    videos = talks(4)
    report = visit(write_report(build_corpus(tmp_path, videos).root))
    report.click("Shuffle")
    order = report.listed()
    report.press("j", "j", "j")

    report.click("List this video")
    report.search("the")
    report.click("Random sample")
    assert (report.listed(), report.text("#sentence-id")) == (order, order[3])

    for name in (order[0], order[3]):
        videos[int(name[5:10])].lines[int(name[11:])].excluded = True
    report = visit(write_report(build_corpus(tmp_path, [Talk("added", ["New."]), *videos]).root))
    assert [name for name in report.listed() if name != "added_0"] == order[1:3] + order[4:]
    assert report.text("#sentence-id") in (order[4], "added_0")


@pytest.mark.slow
def test_machine_text_is_marked_and_every_list_filters_by_origin(tmp_path, visit):
    machine = {"origin": "machine"}
    videos = [
        Talk("heard", [Line("Tie it.", fields=machine), Line("Tie mumble.", 0.1, fields=machine)]),
        Talk("read", ["Tie it.", Line("Tie mumble.", 0.1)]),
        Talk("typed", [Line("Tie it.", fields={"origin": "transcript", "speaker": "Ana"})]),
    ]
    report = visit(write_report(build_corpus(tmp_path, videos).root))
    assert "1 of the 3 sentences" in report.text("#machine")
    assert (
        report.page.locator("[role=option]", has_text="Machine text").locator("code").inner_text()
        == "heard_0"
    )

    def choose(origin):
        report.page.select_option("#origin", origin)
        report.settle()
        return report.listed()

    assert choose("transcript") == ["typed_0"]
    assert (
        "TEXT FROM\nA transcript" in report.text("#about") and report.table("values")["speaker"][0] == "Ana"
    )
    assert choose("machine") == ["heard_0"]
    assert "Machine text" in report.text("#facts")
    assert report.search("tie") == ["heard_0", "heard_1"]
    report.click("Set aside")
    assert (report.listed(), choose("subtitles")) == (["heard_1"], ["read_1"])


@pytest.mark.slow
def test_right_to_left_words_stand_in_reading_order(tmp_path, visit):
    workdir = build_corpus(tmp_path, [Talk("a", ["iPhone חדש נמכר New York היום."])], clips=True)
    workdir.settings.write_text("language: he\n")
    report = visit(write_report(tmp_path))

    buttons = sorted(report.page.locator("#words button").all(), key=lambda each: each.bounding_box()["x"])
    assert [each.inner_text() for each in buttons] == ["היום.", "New", "York", "נמכר", "חדש", "iPhone"]
    assert report.page.locator("[role=option] .text").get_attribute("dir") == "rtl"
    buttons[-1].focus()
    report.press("ArrowLeft")
    assert {word for word, *_ in report.hear(lambda: report.press("Enter"))} == {"חדש"}


def test_the_worst_sentences_kept_and_set_aside(page, visit):
    report = visit(page)

    report.click("Lowest scores")
    assert report.listed()[:2] == ["zdoors_1", "zdoors_0"]
    report.click("Set aside")
    assert report.listed() == ["zdoors_2"]
    assert "Alignment score too low" in report.text("#facts")


@pytest.mark.slow
def test_keys_walk_through_the_pages_of_a_search(page, visit):
    report = visit(page)
    report.press("/")
    report.page.keyboard.type("video00007")

    report.press("Enter", "j", "ArrowDown", "j", "k")
    assert report.text("#sentence-id") == "video00007_2"
    report.press("PageDown")
    assert report.text("#sentence-id") == "video00007_22"
    report.press("End")
    assert report.text("#status").startswith("41–50 of 50 sentences")
    assert report.text(":focus code") == "video00007_49"
    # The "v" of the query was typed, not taken as a key.
    assert report.text("#mark-count") == "0"


def test_a_topic_lists_its_sentences(page, visit):
    report = visit(page)

    report.page.locator("#topics button").first.click()
    report.settle()

    themes = {int(name[5:10]) % 4 for name in report.listed() if name.startswith("video")}
    assert len(themes) == 1


@pytest.mark.parametrize("width", [320, 768, 1440])
def test_the_page_fits_the_window(page, visit, width):
    report = visit(page)
    report.page.set_viewport_size({"width": width, "height": 700})

    assert report.page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_markup_stays_text_everywhere(tmp_path, visit):
    markup = '</script><img src=x onerror="document.title=1"> <b>&amp;</b> {{ 7 * 7 }} <!--'
    talk = Talk("<i>a&b", [Line(markup, translations={"pt": markup})], title=markup, summary=markup)
    failure = Failure(video_id="<i>gone", stage="fetch", reason="<b>odd", detail=markup)
    workdir = build_corpus(tmp_path / "<i>work", [talk], clips=True, failures=[failure])
    (workdir.root / "topics").mkdir()
    (workdir.root / "topics/names.csv").write_text("topic,name,words\n1,</script><b>Name,onerror img\n")

    report = visit(write_report(workdir.root))

    assert report.search("<b>&amp;") == ["<i>a&b_0"]
    for selector in ("#words", "[role=option] .text", "#translations dd", "#about dd:last-child"):
        assert report.text(selector) == markup
    assert report.text("#topics button") == "</script><b>Name"
    assert report.page.locator(".examples li").text_content() == f"<i>gone {markup}"
    assert report.page.title() == "<i>work · corpus report"
    assert report.page.locator("img, b").count() == 0
