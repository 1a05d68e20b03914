"""A recipe's URLs against two loopback servers, of which one is made to count as public."""

import json
import socket
import threading
from hashlib import sha256
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from how2.common.errors import Unusable
from how2.processing.sources.online import guard
from how2.processing.sources.online.download import ARCHIVE, Download, Request
from how2.processing.sources.online.network import DownloadOptions, Network
from how2.processing.sources.online.refusals import Refused
from tests.commands import reasons, rows
from tests.sources.site import Site
from tests.videos import SAMPLE

EGG = (SAMPLE / "boil-an-egg.mp4").read_bytes()
CLIENTS = {"requests": (), "libcurl": ("--impersonate=chrome",)}


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.8.9.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1"),
        *("::ffff:127.0.0.1", "::ffff:100.64.0.1", "::127.0.0.1", "64:ff9b::10.0.0.1", "2002:c0a8:101::1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not guard.is_public(address)


@pytest.mark.parametrize("address", ["172.32.0.1", "2600::1", "::ffff:172.32.0.1", "64:ff9b::172.32.0.1"])
def test_addresses_that_are_public(address):
    assert guard.is_public(address)


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Each made-up name's answers in turn, of which the last repeats. No resolver is asked."""
    answers, resolve = {"localhost": ["127.0.0.1"]}, socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        if left := answers.get(host):
            host = left.pop(0) if len(left) > 1 else left[0]
        return resolve(host, port, family, type, proto, socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return answers


@pytest.fixture
def public(monkeypatch):
    try:
        server = Site("127.0.0.2")
    except OSError:
        pytest.skip("needs a second loopback address")
    monkeypatch.setattr(guard, "is_public", "127.0.0.2".__eq__)
    yield server
    server.close()


@pytest.fixture
def get(tmp_path):
    """Downloads a recipe's video, and returns its media or the reason for which it was refused."""

    def get(url, *flags, origin="site", mirror=None, subtitles=False):
        options = DownloadOptions(False, 0, False, [], 360, 0, 0.001, archive_url=mirror)
        flags = ("--use-extractors=generic,html5", "--no-cache-dir", *flags)
        download = Download(tmp_path / "egg", Network(tmp_path / "pace", options, flags, public_only=True))
        try:
            download.complete(Request(url, "egg", "en", subtitles=subtitles, origin=origin, required=True))
        except Refused as refused:
            return refused.refusal.reason
        except Unusable as error:
            return error.reason
        return download.media().read_bytes()

    return get


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "127.1", "videos.example"])
def test_a_private_address_is_not_reached_under_any_name(site, get, names, host):
    names["videos.example"] = ["127.0.0.1"]
    assert get(site.serve("/egg.mp4", EGG).replace("127.0.0.1", host)) == "private_address" and not site.log


@pytest.mark.parametrize("client", CLIENTS)
def test_a_public_site_is_served_through_its_redirects(public, get, client):
    public.faults["/old"].append((302, {"Location": public.serve("/egg.mp4", EGG)}))
    assert get(f"{public.root}/old", *CLIENTS[client]) == EGG
    assert not any("Proxy-Authorization" in request["headers"] for request in public.log)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_redirect_is_checked_even_for_a_host_in_no_proxy(site, public, get, monkeypatch, client, scheme):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    public.faults["/old"].append((302, {"Location": site.serve("/egg.mp4", EGG).replace("http", scheme)}))
    assert get(f"{public.root}/old", *CLIENTS[client]) == "private_address" and not site.log


@pytest.mark.parametrize("part", ["media", "subtitles", "segment", "rtmp"])
def test_what_a_public_page_names_is_checked(site, public, get, part):
    private, media = site.serve("/egg.mp4", EGG), public.serve("/egg.mp4", EGG)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{private}\n#EXT-X-ENDLIST\n"
    source = {
        "media": private,
        "subtitles": media,
        "segment": public.serve("/egg.m3u8", playlist.encode()),
        "rtmp": private.replace("http", "rtmp"),
    }[part]
    track = f'<track kind="subtitles" srclang="en" src="{site.root}/egg.vtt">'
    page = public.serve("/egg", f'<html><video src="{source}">{track}</video></html>'.encode())
    assert get(page, subtitles=part == "subtitles") == "private_address" and not site.log


def test_no_stream_is_handed_to_ffmpeg(site, public, get, monkeypatch, tmp_path):
    (tmp_path / "ffmpeg").write_text('#!/bin/sh\necho "ffmpeg version 7.0"\necho "$@" >> "$0.log"\n')
    (tmp_path / "ffmpeg").chmod(0o755)
    (tmp_path / "ffmpeg.log").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    key = f'#EXT-X-KEY:METHOD=SAMPLE-AES,URI="{site.root}/key"'
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n{key}\n#EXTINF:9,\n{site.root}/a.ts\n#EXT-X-ENDLIST\n"
    assert get(public.serve("/egg.m3u8", playlist.encode())) == "download_failed" and not site.log
    assert "egg.m3u8" not in (tmp_path / "ffmpeg.log").read_text()


def test_a_name_that_changes_its_address_is_judged_at_each_connection(public, get, names):
    names["videos.example"] = ["127.0.0.2", "127.0.0.1"]
    assert get(public.serve("/egg.mp4", EGG).replace("127.0.0.2", "videos.example")) == "private_address"
    assert len(public.log) == 1


def test_only_the_users_own_mirror_of_the_archive_may_be_private(site, get):
    url = site.serve("/egg.mp4", EGG)
    assert get(url, origin=ARCHIVE) == get(url, mirror=url) == "private_address" and not site.log
    assert get(url, origin=ARCHIVE, mirror=url) == EGG


@pytest.mark.parametrize("given", ["flag", "environment"])
def test_the_users_proxy_is_used_but_is_not_asked_for_a_private_address(site, get, monkeypatch, given):
    proxy = site.root.replace("//", "//me:p%40ss@")
    flags = [f"--proxy={proxy}"] if given == "flag" else []
    monkeypatch.setenv("http_proxy", proxy if given == "environment" else "")
    for target in (f"{site.root}/egg.mp4", "http://intranet/egg.mp4"):
        site.faults["http://videos.example/old"].append((302, {"Location": target}))
        assert get("http://videos.example/old", *flags) == "private_address"
    assert {request["path"] for request in site.log} == {"http://videos.example/old"}
    site.serve("http://videos.example/egg.mp4", EGG)
    assert get("http://videos.example/egg.mp4", *flags) == EGG
    assert site.log[-1]["headers"]["Proxy-Authorization"] == "Basic bWU6cEBzcw=="


def test_the_users_socks_proxy_is_used(get):
    asked = []

    class Socks(StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            asked.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: video/mp4\r\n\r\n" + EGG)

    with ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        media = get("http://videos.example/egg.mp4", f"--proxy=socks5://127.0.0.1:{server.server_address[1]}")
        server.shutdown()
    assert media == EGG and set(asked) == {b"videos.example"}


def test_https_passes_through_a_tunnel(public, get, tmp_path):
    public.use_tls(tmp_path)
    assert get(public.serve("/egg.mp4", EGG), "--no-check-certificates") == EGG


def test_a_public_site_that_is_down_is_unreachable(public, get):
    public.close()
    assert get(f"{public.root}/egg.mp4") == "unreachable"


@pytest.mark.slow
def test_only_the_flag_lets_a_recipe_reach_a_private_address(site, tmp_path):
    media = {"name": "egg.mp4", "size": len(EGG), "sha256": sha256(EGG).hexdigest()}
    sentences = [{"number": 0, "span": [1, 2]}]
    entry = {"id": "egg", "split": "train", "sentences": sentences, "url": site.video("egg"), "media": media}
    header = {
        "version": 1,
        "language": "en",
        "splits": {"train": {"videos": 1, "sentences": 1, "hours": 0, "texts": {"en": 0}}},
        "checksums": {},
        "settings": {"fetch": {"allow_private_urls": True, "public_only": False}},
    }
    (recipe := tmp_path / "recipe").mkdir()
    (recipe / "recipe.json").write_text(json.dumps(header))
    (recipe / "entries.jsonl").write_text(json.dumps(entry) + "\n")
    work = tmp_path / "work"
    done = site.how2("fetch", "--recipe", recipe, "-j", 1, "-w", work)
    assert reasons(work) == {"egg": "private_address"} and not site.log
    assert "--allow-private-urls" in done.stderr
    site.how2("fetch", "--allow-private-urls", "-j", 1, "-w", work)
    assert (work / rows(work, "videos")[0]["media"]).read_bytes() == EGG
    assert "private" not in (work / "settings.yaml").read_text().replace(str(tmp_path), "")
