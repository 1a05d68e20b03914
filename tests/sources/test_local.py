import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from how2.common.errors import How2Error
from how2.processing.sources.folders import gather
from how2.processing.sources.lists import Item, read_sources, read_video_ids
from tests.commands import how2, reasons, rows
from tests.videos import SAMPLE, contents, copy_sample, one_stream, vtt


@pytest.mark.parametrize(
    "name",
    [
        *(
            "talk.vtt",
            "talk.en.vtt",
            "talk.en-GB.vtt",
            "talk_en.vtt",
            "talk-en.srt",
            "talk.EN.SRT",
            "Talk.eng.ass",
        ),
        *("talk.English.srt", "talk.mp4.srt", "talk.en-j3PyPqV-e1s.vtt", "talk.en.sdh.srt", "talk.en.json3"),
        "subs/talk.en.ttml",
    ],
)
def test_subtitles_pair_however_they_are_named(name):
    [video] = gather(["/v/talk.mp4", f"/v/{name}", "/v/talk.fr.vtt"], "en").values()
    assert (video.name, video.subtitles, video.foreign_subtitles) == (
        "talk",
        [f"/v/{name}"],
        ["/v/talk.fr.vtt"],
    )


def test_subtitles_go_to_the_right_one_of_similar_names():
    stems = [
        "/a/talk",
        "/b/talk",
        "/a/talk.2",
        "/a/talk_it",
        "/a/Me at the zoo [jNQXAC9IVRw]",
        "/a/demo [HD]",
    ]
    videos = gather([stem + suffix for stem in stems for suffix in (".mp4", ".vtt")], "en")
    assert all(videos[f"{stem}.mp4"].subtitles == [f"{stem}.vtt"] for stem in stems)
    assert [video.name for video in videos.values()][-2:] == ["jNQXAC9IVRw", "demo [HD]"]


def test_subtitles_without_media_are_a_video_of_text_alone():
    videos = gather(["/a/how_to.vtt", "/a/knots.en.srt", "/a/knots.de.srt", "/a/knots.description"], "en")
    assert [(video.name, video.media, video.description) for video in videos.values()] == [
        ("how_to", [], None),
        ("knots", [], "/a/knots.description"),
    ]


@pytest.mark.slow
def test_a_folder_of_awkward_files(tmp_path):
    names = {
        "-dash": "boil-an-egg",
        'l\'été "chaud"': "paint-a-wall",
        "a/same": "tune-a-guitar",
        "b/same": "boil-an-egg",
    }
    names |= dict.fromkeys(["silent", "cut", "bare", "empty", "page", "french", "broken"], "grow-tomatoes")
    source = copy_sample(tmp_path / "videos", names)
    one_stream("grow-tomatoes", "video", source / "silent.mp4")
    (source / "cut.mp4").write_bytes((source / "cut.mp4").read_bytes()[:60_000])
    (source / "broken.mp4").write_text("not a video")
    (source / "bare.en.vtt").unlink()
    (source / "empty.en.vtt").write_text("WEBVTT\n\n")
    (source / "page.en.vtt").write_text("<!DOCTYPE html><html><body>404</body></html>")
    (source / "french.en.vtt").write_text(
        vtt(
            "Bonjour, aujourd'hui nous allons planter des tomates dans le jardin.",
            "Il faut beaucoup de soleil.",
        )
    )
    (source / "-dash.info.json").write_text(
        json.dumps({"title": "Eggs", "license": "CC0", "cookies": "sesame"})
    )
    (source / "._-dash.mp4").write_text("a Mac's resource fork")
    before, work = contents(source), source / "work"
    how2("fetch", source, "-w", work)
    done = how2("segment", "-w", work)
    assert reasons(work) == {
        "silent": "no_audio",
        "cut": "truncated",
        "broken": "unreadable",
        "bare": "no_subtitles",
        "empty": "empty_subtitles",
        "page": "html_subtitles",
        "french": "wrong_language",
    }
    assert "wrong_language" in done.stderr
    ids = sorted({row["video_id"] for row in rows(work, "sentences")})
    assert ids == ["-dash", "a_same", "b_same", "l'été_chaud_"]
    first = rows(work, "videos")[0]
    assert (first["title"], first["license"], first["media"]) == ("Eggs", "CC0", str(source / "-dash.mp4"))
    assert first["summary"] == (SAMPLE / "boil-an-egg.description").read_text().strip()
    # The work folder lies within the source, and is not taken for more videos.
    how2("run", "--no-visual", "-w", work)
    assert "Nothing to do" in how2("run", "-w", work).stderr
    assert contents(source, skip=["work"]) == before


@pytest.mark.slow
def test_named_files_bring_their_partners_and_no_others(tmp_path):
    source = copy_sample(
        tmp_path / "videos", ["boil-an-egg", "paint-a-wall", "tune-a-guitar", "grow-tomatoes"]
    )
    (source / "tune-a-guitar.mp4").rename(source / "tune-a-guitar.f4v")
    named = "boil-an-egg.mp4", "paint-a-wall.en.vtt", "tune-a-guitar.f4v", "boil-an-egg.en.vtt"
    how2("fetch", *named, "-w", tmp_path / "work", cwd=source)
    videos = rows(tmp_path / "work", "videos")
    assert [video["id"] for video in videos] == ["boil-an-egg", "paint-a-wall", "tune-a-guitar"]
    assert all(video["media"] and video["subtitles"] and video["summary"] for video in videos)


@pytest.mark.slow
def test_a_source_that_vanishes_costs_nothing_until_it_is_forgotten(tmp_path):
    first, second = (
        copy_sample(tmp_path / "a", ["boil-an-egg"]),
        copy_sample(tmp_path / "b", ["paint-a-wall"]),
    )
    work = tmp_path / "work"
    how2("fetch", first, "-w", work)
    how2("fetch", second, "-w", work)
    shutil.rmtree(first)
    assert "--forget" in how2("fetch", "-w", work, status=1).stderr and len(rows(work, "videos")) == 2
    how2("fetch", "--forget", first, "-w", work)
    assert [video["id"] for video in rows(work, "videos")] == ["paint-a-wall"]


@pytest.mark.slow
def test_a_list_names_files_and_their_subtitles(tmp_path):
    copy_sample(tmp_path, ["boil-an-egg", "paint-a-wall"])
    (tmp_path / "paint-a-wall.en.vtt").rename(tmp_path / "other.vtt")
    (tmp_path / "list.csv").write_text(
        "path,subtitles\nboil-an-egg.mp4,\npaint-a-wall.mp4,other.vtt\ntypo.mp4,\n"
    )
    how2("fetch", tmp_path / "list.csv", "-w", tmp_path / "work")
    subtitles = [video["subtitles"] for video in rows(tmp_path / "work", "videos")]
    assert subtitles == [str(tmp_path / "boil-an-egg.en.vtt"), str(tmp_path / "other.vtt")]
    assert reasons(tmp_path / "work") == {"typo": "missing_file"}


@given(
    st.lists(st.from_regex(r"http://127\.0\.0\.1/[a-z0-9]{1,8}", fullmatch=True), min_size=1, max_size=5),
    st.sampled_from(["{}", "{},a note", "7;{}", "x\t{}\ty", '"{}"', "  {}  "]),
    st.sampled_from(["", "My videos\n\n", "# to do\n"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_list_reads_the_same_however_it_is_saved(tmp_path_factory, urls, row, title, newline, encoding):
    path = tmp_path_factory.mktemp("list") / "list.csv"
    path.write_bytes((title + "".join(row.format(url) + newline for url in urls)).encode(encoding))
    assert read_sources(path) == [Item(url) for url in urls]


def test_a_header_picks_the_column(tmp_path):
    (tmp_path / "list.csv").write_text("Thumbnail,Video URL\nhttp://127.0.0.1/a.jpg,http://127.0.0.1/a\n")
    assert read_sources(tmp_path / "list.csv") == [Item("http://127.0.0.1/a")]


def test_a_row_that_names_nothing_is_an_error(tmp_path):
    (tmp_path / "list.txt").write_text("http://127.0.0.1/a\nhtp:/oops\n")
    with pytest.raises(How2Error, match="htp:/oops"):
        read_sources(tmp_path / "list.txt")


def test_id_lists(tmp_path):
    path = tmp_path / "ids.csv"
    path.write_text(
        "description,Video ID,split\nsomethingxx,'-d5dN54tH2E,Test\nx,https://youtu.be/abcdefghijk?t=3,\n"
    )
    assert read_video_ids(path) == {"-d5dN54tH2E": "dev5", "abcdefghijk": None}
    path.write_text("ab_defghi_1_3_4\nab_defghi_1_5\n")
    assert read_video_ids(path) == {"ab_defghi_1": None}
    path.write_text("id\ntoo-short\nabcdefghijk\n")
    with pytest.raises(How2Error, match="too-short"):
        read_video_ids(path)
    path.write_text("#NAME?\nabcdefghijk\n")
    with pytest.raises(How2Error, match="spreadsheet"):
        read_video_ids(path)
