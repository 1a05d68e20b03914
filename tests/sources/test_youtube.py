"""yt-dlp's own YouTube extractors, given made-up answers in place of any request to YouTube."""

import io
import json
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from yt_dlp import YoutubeDL
from yt_dlp.networking import Response
from yt_dlp.networking.exceptions import HTTPError

from how2 import How2Error
from how2.pipeline.config import Arguments
from how2.pipeline.run import run
from how2.runner.stage import Options
from how2.workdir.folder import Workdir
from tests.commands import rows

ID = "abcdefghijk"
WATCH = f"https://www.youtube.com/watch?v={ID}"
# With two clients, as by default, and no page or script to fetch.
FLAGS = (
    *(
        "--no-cache-dir",
        "--proxy=",
        "--extractor-retries=0",
        "--extractor-args=youtubetab:skip=webpage,authcheck",
    ),
    "--extractor-args=youtube:player_client=tv_samsung,visionos;player_skip=webpage,configs,js,initial_data",
)


class YouTube:
    """`players` are the answers to the clients' player requests, and `pages` those to a playlist's."""

    def __init__(self, site):
        site.video("egg")
        self.site, self.players, self.pages, self.asked = site, [], [], 0

    def player(self, language="en", captions="", spoken=None):
        track = {
            "baseUrl": f"{self.site.root}/subtitles/egg?lang={language}{captions}",
            "vssId": f".{language}",
        }
        media = {
            "itag": 18,
            "url": f"{self.site.root}/media/egg.mp4",
            "mimeType": 'video/mp4; codecs="avc1, mp4a"',
        }
        if spoken:
            media["audioTrack"] = {"id": f"{spoken}.4", "displayName": spoken, "audioIsDefault": True}
        tracks = {"playerCaptionsTracklistRenderer": {"captionTracks": [track]}} if language else {}
        details = {"videoId": ID, "title": "Egg", "lengthSeconds": "22"}
        return {
            "playabilityStatus": {"status": "OK"},
            "videoDetails": details,
            "streamingData": {"formats": [media]},
            "captions": tracks,
        }

    def refuse(self, reason):
        self.players = [
            {"playabilityStatus": {"status": "UNPLAYABLE", "reason": reason}, "videoDetails": {"videoId": ID}}
        ]

    def answer(self, request):
        if "/resolve_url" in request.url:
            answer = {"endpoint": {"browseEndpoint": {"browseId": "VLPL0123456789abcdef"}}}
        elif "/browse" in request.url:
            answer = self.pages["continuation" in json.loads(request.data)]
        else:
            answer, self.asked = self.players[self.asked % len(self.players)], self.asked + 1
        response = Response(
            io.BytesIO(json.dumps(answer).encode()), request.url, {}, 500 if answer is None else 200
        )
        if answer is None:
            raise HTTPError(response)
        return response


@pytest.fixture
def youtube(site, monkeypatch):
    made_up, send = YouTube(site), YoutubeDL.urlopen

    def urlopen(client, request):
        is_local = urlsplit(getattr(request, "url", request)).hostname == "127.0.0.1"
        return send(client, request) if is_local else made_up.answer(request)

    monkeypatch.setattr(YoutubeDL, "urlopen", urlopen)
    return made_up


@pytest.fixture
def fetch(tmp_path):
    """Runs `how2 fetch` in this process, and returns its failures as (reason, retryable)."""

    def fetch(language="en", **settings):
        flags = {"language": language, "fetch": {"pace": 0, "backoff": 0.001, **settings}}
        with suppress(How2Error):
            run(Workdir(tmp_path), "fetch", Arguments(flags=flags), Options(debug=True, ytdlp_flags=FLAGS))
        return [(row["reason"], row["retryable"]) for row in rows(tmp_path, "failures")]

    return fetch


@pytest.mark.parametrize("fault", ["a failed request", "a PO token"])
def test_subtitles_that_were_held_back_are_asked_for_again(youtube, fetch, tmp_path, fault):
    youtube.players = (
        [youtube.player(captions="&exp=xpe")] if "token" in fault else [None, youtube.player(None)]
    )
    assert fetch(sources=[WATCH]) == [("subtitles_withheld", True)]
    assert ("PO Token" if "token" in fault else "500") in rows(tmp_path, "failures")[0]["detail"]
    youtube.players = [youtube.player()]
    assert fetch() == [] and rows(tmp_path, "videos")[0]["subtitles"]


def test_a_plain_lack_of_subtitles_is_final(youtube, fetch):
    youtube.players = [youtube.player(None)]
    assert fetch(sources=[WATCH]) == fetch() == [("no_subtitles", False)] and youtube.asked == 2


def test_a_translation_that_was_held_back_is_asked_for_again(youtube, fetch, tmp_path):
    youtube.players = [youtube.player(), None]
    assert fetch(sources=[WATCH], translations="de") == [("subtitles_withheld", True)]
    youtube.players = [youtube.player(), youtube.player()]
    tracks = youtube.players[0]["captions"]["playerCaptionsTracklistRenderer"]["captionTracks"]
    tracks.append(tracks[0] | {"vssId": ".de"})
    assert fetch() == [] and list(rows(tmp_path, "videos")[0]["translations"]) == ["de"]


@pytest.mark.parametrize(
    ("spoken", "language", "failures"), [("de", "en", [("wrong_language", False)]), ("iw", "he", [])]
)
def test_a_lone_sound_track_must_be_in_the_corpus_language(youtube, fetch, spoken, language, failures):
    youtube.players = [youtube.player(spoken if not failures else language, spoken=spoken)]
    assert fetch(language, sources=[WATCH]) == failures
    assert bool(youtube.site.requests("/media/")) == (not failures)


@pytest.mark.parametrize(
    ("words", "archived", "failure"),
    [
        ("Words that nobody has seen before", True, ("download_failed", True)),
        ("Words that nobody has seen before", False, ("download_failed", True)),
        ("This video isn't available anymore", False, ("unavailable", False)),
        ("Please sign in", True, ("download_failed", True)),
        ("Video unavailable. Premieres in 3 hours", None, ("live", True)),
        ("This live event will begin in 2 days", None, ("live", True)),
    ],
)
def test_any_refusal_but_a_premiere_leads_to_the_archive(youtube, fetch, tmp_path, words, archived, failure):
    (ids := tmp_path / "ids.txt").write_text(ID)
    youtube.refuse(words)
    if archived:
        youtube.site.serve(f"/old/{ID}.mp4", youtube.site.pages["/media/egg.mp4"])
    mirror = f"{youtube.site.root}/old/{{id}}.mp4"
    assert fetch(subset="2000h", ids=str(ids), archive_url=mirror) == [failure]
    assert rows(tmp_path, "videos")[0]["origins"].get("media") == ("wayback" if archived else None)
    assert bool(youtube.site.requests("/old/")) == (archived is not None)


def test_a_playlist_that_breaks_off_is_listed_again(youtube, fetch, tmp_path):
    first = {"playlistVideoRenderer": {"videoId": ID}}
    more = {"continuationItemRenderer": {"continuationEndpoint": {"continuationCommand": {"token": "next"}}}}
    section = {
        "itemSectionRenderer": {"contents": [{"playlistVideoListRenderer": {"contents": [first, more]}}]}
    }
    tab = {"tabRenderer": {"selected": True, "content": {"sectionListRenderer": {"contents": [section]}}}}
    youtube.pages = [{"contents": {"twoColumnBrowseResultsRenderer": {"tabs": [tab]}}}, {}]
    youtube.players = [youtube.player()]
    assert fetch(sources=["https://www.youtube.com/playlist?list=PL0123456789abcdef"]) == [
        ("list_cut_short", True)
    ]
    assert [video["id"] for video in rows(tmp_path, "videos")] == [ID]
    youtube.pages[1] = {
        "onResponseReceivedActions": [{"appendContinuationItemsAction": {"continuationItems": [first]}}]
    }
    assert fetch() == []
