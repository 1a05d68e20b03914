import json
import os
import socket
from itertools import pairwise

import av
import pytest

from how2.processing.sources.online.choices import choose_subtitles
from how2.processing.sources.online.download import Download, Request
from how2.processing.sources.online.network import WAYBACK, YOUTUBE, DownloadOptions, Network, site_of
from how2.processing.sources.online.refusals import classify
from tests.commands import reasons, rows
from tests.sources.site import CLIENT_ADDRESS
from tests.videos import SAMPLE, one_stream


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def impatient(tmp_path):
    path = tmp_path / "impatient.yaml"
    path.write_text("fetch: {backoff: 0.001}")
    return path


@pytest.mark.slow
def test_a_url_gives_media_subtitles_summary_and_licence(site, work):
    url = site.video("egg", subtitles="en-GB", license="Creative Commons Attribution license (reuse allowed)")
    site.how2("fetch", url, "-w", work)
    [video] = rows(work, "videos")
    assert (video["id"], video["summary"], video["source"]) == ("egg", "All about egg.", url)
    assert video["license"].startswith("Creative Commons") and not video["automatic_subtitles"]
    assert (work / video["media"]).read_bytes() == (SAMPLE / "boil-an-egg.mp4").read_bytes()
    assert (work / video["subtitles"]).read_bytes() == (SAMPLE / "boil-an-egg.en.vtt").read_bytes()

    asked = len(site.log)
    assert "nothing to do" in site.how2("fetch", url, "-w", work).stderr
    site.how2("fetch", "--force", "-w", work)
    assert len(site.log) == asked

    os.truncate(work / video["media"], 1000)
    site.how2("fetch", "-w", work)
    assert (work / video["media"]).read_bytes() == (SAMPLE / "boil-an-egg.mp4").read_bytes()


@pytest.mark.slow
def test_a_plain_web_page_works_without_any_plugin(site, work):
    site.video("egg")
    page = b'<html><title>Egg</title><video src="/media/egg.mp4"><track kind="subtitles" srclang="en" '
    site.serve("/egg.vtt", site.pages["/subtitles/egg"])
    url = site.serve("/lesson", page + b'src="/egg.vtt"></video></html>')
    site.how2("fetch", url, f"{site.root}/nowhere", "-w", work)
    [video] = rows(work, "videos")
    assert video["id"] == "lesson-1" and video["has_picture"] and video["subtitles"].endswith(".en.vtt")
    assert reasons(work) == {"nowhere": "unavailable"}


@pytest.mark.slow
def test_playlists_nest_grow_and_never_shrink(site, work):
    first, second, third = (site.video(name) for name in ("first", "second", "third"))
    inner = site.serve("/playlist/inner", [first, second])
    channel = site.serve("/playlist/channel", [inner, first])
    site.how2("fetch", channel, "--limit", 1, "-w", work)
    assert [video["id"] for video in rows(work, "videos")] == ["first"]
    site.how2("fetch", "--limit", 0, "-w", work)
    site.serve("/playlist/inner", [third])
    site.how2("fetch", "-w", work)
    assert [video["id"] for video in rows(work, "videos")] == ["first", "second"]
    site.how2("fetch", channel, "-w", work)
    assert [video["id"] for video in rows(work, "videos")] == ["first", "second", "third"]
    assert len(site.requests("/watch/")) == 3


@pytest.mark.slow
def test_a_search_takes_its_first_results(site, work):
    site.serve("/search?q=how to boil", [site.video(name) for name in ("one", "two", "three")])
    site.how2("fetch", "--search", "how to boil", "--search-results", 2, "--pace", 0, "-w", work)
    assert [video["id"] for video in rows(work, "videos")] == ["one", "two"]


@pytest.mark.slow
def test_automatic_subtitles_are_taken_only_on_request_and_marked(site, work):
    urls = site.video("made"), site.video("heard", subtitles=None, automatic="en-orig")
    site.how2("fetch", *urls, "-w", work)
    assert reasons(work) == {"heard": "no_subtitles"} and not site.requests("/media/heard")
    assert "--auto-subs" in rows(work, "failures")[0]["detail"]
    site.how2("fetch", "--auto-subs", "-w", work)
    assert {video["id"]: video["automatic_subtitles"] for video in rows(work, "videos")} == {
        "heard": True,
        "made": False,
    }


@pytest.mark.slow
def test_a_video_whose_subtitles_were_missed_is_asked_for_once_more(site, work):
    urls = [site.video(name, subtitles=None) for name in ("missed", "bare")]
    site.how2("fetch", *urls, "-j", 1, "-w", work, status=1)
    for path in work.glob("downloads/*/receipt.json"):
        receipt = json.loads(path.read_text())
        del receipt["tracks_version"]
        path.write_text(json.dumps(receipt))
    site.video("missed")
    site.how2("fetch", "-j", 1, "-w", work)
    assert reasons(work) == {"bare": "no_subtitles"} and rows(work, "videos")[0]["subtitles"]
    assert "nothing to do" in site.how2("fetch", "-w", work).stderr and len(site.requests("/watch/")) == 4


@pytest.mark.slow
def test_force_finds_the_missed_subtitles_of_a_video_that_was_taken_for_whisper(site, work):
    site.how2("fetch", site.video("egg", subtitles=None), "--transcribe", "-j", 1, "-w", work)
    receipt = work / "downloads/egg/receipt.json"
    receipt.write_text(json.dumps(json.loads(receipt.read_text()) | {"tracks_version": 1}))
    site.video("egg")
    assert "nothing to do" in site.how2("fetch", "-w", work).stderr
    site.how2("fetch", "--force", "-j", 1, "-w", work)
    assert rows(work, "videos")[0]["subtitles"] and len(site.requests("/media/")) == 1


def test_downloaded_media_stays_usable_when_its_page_is_gone(site, tmp_path):
    options = DownloadOptions(False, 0, False, [], 360, 0, 0.001, without_subtitles=True)
    network = Network(tmp_path / "pace", options, ("--use-extractors=generic", "--no-cache-dir", "--proxy="))
    request = Request(site.serve("/egg.mp4", (SAMPLE / "boil-an-egg.mp4").read_bytes()), "egg", "en")
    Download(tmp_path / "egg", network).complete(request)
    site.pages.clear()
    (again := Download(tmp_path / "egg", network, retry_failed=True)).complete(request)
    assert again.media() and again.receipt.refusals["site"].reason == "unavailable"


@pytest.mark.parametrize("damage", [b'{"media": "egg', b'{"media": "\xff"}'])
def test_a_damaged_receipt_only_costs_the_download(site, tmp_path, damage):
    options = DownloadOptions(False, 0, False, [], 360, 0, 0.001)
    network = Network(tmp_path / "pace", options, ("--use-extractors=generic", "--no-cache-dir", "--proxy="))
    url = site.serve("/egg.mp4", (SAMPLE / "boil-an-egg.mp4").read_bytes())
    (tmp_path / "receipt.json").write_bytes(damage)
    (download := Download(tmp_path, network)).complete(Request(url, "egg", "en", subtitles=False))
    assert download.media().read_bytes() == site.pages["/egg.mp4"]


def test_machine_translated_tracks_are_never_taken():
    track = [{"url": "http://127.0.0.1/x", "ext": "vtt"}]
    german = {
        "automatic_captions": {"de-orig": track, "en": track, "en-de": track},
        "subtitles": {"live_chat": track},
    }
    assert choose_subtitles(german, "en", automatic=True) is None
    assert choose_subtitles(german, "en", automatic=False) is None
    assert choose_subtitles(german, "de", automatic=True)


@pytest.mark.slow
def test_the_licence_filter_spares_the_download(site, work):
    free = site.video("free", license="Creative Commons Attribution license (reuse allowed)")
    site.how2("fetch", free, site.video("closed"), "--license", "CC-BY", "-w", work)
    assert reasons(work) == {"closed": "license"} and not site.requests("/media/closed")


@pytest.mark.slow
def test_picture_and_original_sound_are_joined_and_a_better_dub_is_not_fetched(site, work, tmp_path):
    def offer(name, sample, kind, **fields):
        url = site.serve(f"/media/{name}", one_stream(sample, kind, tmp_path / name).read_bytes())
        return {
            "url": url,
            "format_id": name,
            "ext": "mp4",
            "acodec" if kind == "video" else "vcodec": "none",
            **fields,
        }

    formats = [
        offer("large", "boil-an-egg", "video", height=1080),
        offer("small", "boil-an-egg", "video", height=360),
        offer("original", "boil-an-egg", "audio", abr=48, language="en-US", language_preference=10),
        offer("dub", "paint-a-wall", "audio", abr=160, language="de", language_preference=-1),
    ]
    site.how2("fetch", site.video("egg", formats=formats), "--yt-dlp=-S abr,res:360", "-w", work)
    assert sorted(request["path"] for request in site.requests("/media/")) == [
        "/media/original",
        "/media/small",
    ]
    with av.open(str(work / rows(work, "videos")[0]["media"])) as joined:
        assert [stream.type for stream in joined.streams] == ["video", "audio"]
    assert not list(work.glob("downloads/egg/part-*"))


@pytest.mark.slow
def test_a_broken_transfer_resumes(site, work):
    url = site.video("egg")
    site.faults["/media/egg.mp4"].append("cut")
    site.how2("fetch", url, "-w", work)
    whole = (SAMPLE / "boil-an-egg.mp4").read_bytes()
    assert 0 < int(site.requests("/media/")[-1]["headers"]["Range"][6:-1]) <= len(whole) // 2
    assert (work / "downloads/egg/egg.mp4").read_bytes() == whole


@pytest.mark.slow
def test_one_pace_holds_across_workers(site, work):
    site.how2("fetch", *(site.video(f"v{n}") for n in range(5)), "--pace", 1.5, "-j", 3, "-w", work)
    times = [request["time"] for request in site.requests("/watch/")]
    # A turn's request can be late on a busy machine, but never early.
    assert len(times) == 5 and times[-1] - times[0] > 3 * 1.5


@pytest.mark.slow
def test_retry_after_pauses_every_worker(site, work):
    urls = [site.video(f"v{n}") for n in range(4)]
    site.faults["/subtitles/v0"].append((429, {"Retry-After": 4}))
    done = site.how2("fetch", *urls, "--pace", 1, "-j", 2, "-w", work)
    assert len(rows(work, "videos")) == 4 and not reasons(work) and "pause" in done.stderr
    refused = site.requests("/subtitles/v0")[0]["time"]
    assert (
        max(
            later["time"] - earlier["time"]
            for earlier, later in pairwise(site.log)
            if later["time"] > refused
        )
        > 3
    )


@pytest.mark.slow
def test_a_bot_check_is_never_recorded_as_gone(site, work, impatient):
    urls = site.video("fine"), site.refuse("wary", "Sign in to confirm you’re not a bot. Use --cookies")
    site.how2("fetch", *urls, "-c", impatient, "-w", work)
    [failure] = rows(work, "failures")
    assert (failure["reason"], failure["retryable"]) == ("bot_check", True)
    site.video("wary")
    site.how2("fetch", "-w", work)
    assert len(rows(work, "videos")) == 2 and not reasons(work)


@pytest.mark.slow
def test_a_lasting_block_stops_the_run(site, work, impatient):
    urls = [
        site.refuse(f"v{n}", "Video unavailable. This content isn't available, try again later.")
        for n in range(9)
    ]
    done = site.how2("fetch", *urls, "-c", impatient, "-j", 1, "-w", work, status=1)
    assert "pauses in a row" in done.stderr and len(site.log) < 14
    assert all(failure["retryable"] for failure in rows(work, "failures"))


@pytest.mark.slow
def test_gone_videos_are_asked_for_again_only_on_request(site, work):
    site.how2("fetch", site.video("fine"), site.refuse("lost", "Private video"), "-w", work)
    site.how2("fetch", "--force", "-w", work)
    assert len(site.requests("/watch/lost")) == 1 and reasons(work) == {"lost": "private"}
    site.video("lost")
    site.how2("fetch", "--retry-failed", "-w", work)
    assert not reasons(work)


@pytest.mark.slow
def test_an_error_page_in_place_of_subtitles_is_not_kept(site, work):
    url = site.video("egg", text=b"<!DOCTYPE html><html><title>Sorry</title></html>")
    site.how2("fetch", url, "-w", work, status=1)
    assert reasons(work) == {"egg": "html_subtitles"} and not list(work.rglob("*.vtt"))


@pytest.mark.slow
def test_cookies_are_sent_but_neither_they_nor_addresses_are_stored(site, work, tmp_path):
    cookies = tmp_path / "cookies.txt"
    cookies.write_text(saved := "# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t0\tSID\tsesame\n")
    odd = site.refuse(
        "odd", f"Strange failure at http://127.0.0.1/x?ip={CLIENT_ADDRESS} for {CLIENT_ADDRESS}"
    )
    site.how2("fetch", site.video("egg"), odd, "--cookies", cookies, "-w", work)
    assert (
        site.requests("/watch/egg")[0]["headers"]["Cookie"] == "SID=sesame" and cookies.read_text() == saved
    )
    stored = b"".join(path.read_bytes() for path in work.rglob("*") if path.is_file())
    assert b"sesame" not in stored and CLIENT_ADDRESS.encode() not in stored and b"cookies.txt" not in stored


@pytest.mark.slow
def test_bad_flags_and_cookies_are_named(site, work, tmp_path):
    url = site.video("egg")
    assert "--no-such" in site.how2("fetch", url, "--yt-dlp=--no-such", "-w", work, status=1).stderr
    (tmp_path / "cookies.json").write_text('[{"name": "SID"}]')
    assert (
        "Netscape"
        in site.how2("fetch", url, "--cookies", tmp_path / "cookies.json", "-w", work, status=1).stderr
    )


@pytest.mark.slow
def test_a_site_that_cannot_be_reached_is_retryable(site, work):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = site.how2(
            "fetch", f"http://127.0.0.1:{unused.getsockname()[1]}/watch/egg", "-w", work, status=1
        )
    assert "cannot be reached" in done.stderr and rows(work, "failures")[0]["retryable"]


@pytest.mark.parametrize(
    ("message", "kind", "reason"),
    [
        ("Video unavailable. The current session has been rate-limited by YouTube", "pause", "throttled"),
        ("Unable to download video subtitles: HTTP Error 429: Too Many Requests", "pause", "throttled"),
        ("YouTube is requiring a CAPTCHA challenge before playback", "pause", "bot_check"),
        ("Video unavailable. This content isn’t available.", "pause", "throttled"),
        ("unable to download video data: HTTP Error 403: Forbidden", "temporary", "forbidden"),
        (
            "Got error: HTTP Error 503: Service Unavailable. Giving up after 2 retries",
            "temporary",
            "server_error",
        ),
        ("Sign in to confirm your age. Use --cookies-from-browser", "gone", "age_restricted"),
        ("The uploader has not made this video available in your country", "gone", "geo_blocked"),
        ("Video unavailable. This video has been removed by the uploader", "gone", "removed"),
        (
            "Video unavailable. The account associated with this video has been terminated.",
            "gone",
            "terminated",
        ),
        ("This video is no longer available due to a copyright claim by Someone", "gone", "copyright"),
        ("Video unavailable", "gone", "unavailable"),
        ("Requested format is not available", "temporary", "no_format"),
        ("Something that nobody has seen before", "temporary", "download_failed"),
    ],
)
def test_youtubes_wordings(message, kind, reason):
    refusal = classify(f"ERROR: [youtube] abcdefghijk: {message}")
    assert (refusal.kind, refusal.reason) == (kind, reason)


def test_all_spellings_of_a_site_share_its_pace():
    youtube = ["https://www.youtube.com/watch?v=x", "https://youtu.be/x", "ytsearch5:how to"]
    assert {site_of(url) for url in youtube} == {YOUTUBE}
    assert site_of("ytarchive:abcdefghijk") == WAYBACK
    assert site_of("https://me:secret@notyoutube.com/x") == "notyoutube.com"
