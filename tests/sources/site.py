"""A video site on 127.0.0.1, which the real yt-dlp reads through the extractors in plugins/."""

import json
import ssl
import subprocess
import threading
import time
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote_plus

from tests.commands import how2
from tests.videos import SAMPLE

CLIENT_ADDRESS = "203.0.113.77"
# With only these extractors, a plugin that failed to load could not send a test to a real site.
ONLY_LOOPBACK = ["--yt-dlp=--use-extractors StandIn.*,generic,html5 --no-cache-dir", "--proxy", ""]


class Site:
    def __init__(self, host="127.0.0.1"):
        self.pages = {}
        # Path to the answers that come before the page itself: (status, headers), or "cut" for half a body.
        self.faults = defaultdict(deque)
        self.log = []
        self.delay = 0
        self._server = ThreadingHTTPServer((host, 0), _Handler)
        self._server.site = self
        self.root = f"http://{host}:{self._server.server_port}"
        self.env = {"PYTHONPATH": str(Path(__file__).parent / "plugins"), "STAND_IN": self.root}
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def use_tls(self, folder):
        """Serve HTTPS from now on, with a self-signed certificate."""
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site -keyout key.pem -out site.pem"
        subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "site.pem", folder / "key.pem")
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.root = self.root.replace("http", "https")

    def how2(self, command, *arguments, **options):
        return how2(command, *ONLY_LOOPBACK, *arguments, env=self.env, **options)

    def serve(self, path, content):
        self.pages[path] = content if isinstance(content, bytes) else json.dumps(content).encode()
        return self.root + path

    def video(
        self, video_id, sample="boil-an-egg", subtitles="en", automatic=None, at="watch", text=None, **info
    ):
        """`subtitles` and `automatic` are the tracks' keys. `text` replaces the sample's subtitles."""
        media = self.serve(f"/media/{video_id}.mp4", (SAMPLE / f"{sample}.mp4").read_bytes())
        track = self.serve(f"/subtitles/{video_id}", text or (SAMPLE / f"{sample}.en.vtt").read_bytes())
        page = {
            "id": video_id,
            "title": f"Title of {video_id}",
            "description": f"All about {video_id}.",
            "formats": [{"url": f"{media}?ip={CLIENT_ADDRESS}", "ext": "mp4"}],
            "subtitles": {subtitles: [{"url": track, "ext": "vtt"}]} if subtitles else {},
            "automatic_captions": {automatic: [{"url": track, "ext": "vtt"}]} if automatic else {},
        }
        return self.serve(f"/{at}/{video_id}", page | info)

    def refuse(self, video_id, message, at="watch"):
        return self.serve(f"/{at}/{video_id}", {"refusal": message})

    def requests(self, prefix):
        return [request for request in self.log if request["path"].startswith(prefix)]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, unquote_plus(self.path)
        site.log.append({"path": path, "time": time.time(), "headers": dict(self.headers)})
        time.sleep(site.delay)
        path = path if path in site.pages else path.partition("?")[0]
        fault = site.faults[path].popleft() if site.faults[path] else None
        status, headers = fault if isinstance(fault, tuple) else (200 if path in site.pages else 404, {})
        body = site.pages[path] if status == 200 else b""
        if status == 200 and (start := int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])):
            status, headers = 206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
            body = body[start:]
        self.send_response(status)
        kind = "text/html" if body.startswith(b"<") else "application/octet-stream"
        for name, value in {"Content-Length": len(body), "Content-Type": kind, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass
