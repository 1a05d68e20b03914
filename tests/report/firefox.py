"""A stock Firefox, driven over WebDriver BiDi, with those methods of Playwright's page that the tests need.

Playwright itself drives only its own build, and Firefox versions newer than Debian's.
"""

import base64
import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

TIMEOUT_SECONDS = 90
# WebDriver's code points for the keys that type nothing.
_KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "Control": "\ue009", "End": "\ue010"}


@contextmanager
def launch_firefox(program, profile):
    """Its proxy is a closed port of ours, so it can reach nothing but files and the loopback address."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        preferences = {
            "network.proxy.type": 1,
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
            "network.dns.disabled": True,
            "network.trr.mode": 5,
            "network.connectivity-service.enabled": False,
            "network.captive-portal-service.enabled": False,
        }
        for scheme in ("http", "ssl"):
            preferences[f"network.proxy.{scheme}"] = "127.0.0.1"
            preferences[f"network.proxy.{scheme}_port"] = closed.getsockname()[1]
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(each)});" for name, each in preferences.items()]
        (profile / "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        log = profile / "log"
        with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
            try:
                address = _wait_for(lambda: re.search(r"ws://\S+\n", log.read_text()), "Firefox")[0].strip()
                with connect(f"{address}/session", proxy=None, max_size=None, ping_interval=None) as link:
                    yield Firefox(link)
            finally:
                process.terminate()


def _wait_for(look, what):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.05)
    return found


class Firefox:
    def __init__(self, link):
        self._link, self._ids = link, count()
        # The errors that pages' scripts raised.
        self.errors = []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **params):
        number = next(self._ids)
        self._link.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._link.recv(TIMEOUT_SECONDS))).get("id") != number:
            if (
                message.get("params", {}).get("type") == "javascript"
                and message["params"]["level"] == "error"
            ):
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    @contextmanager
    def new_page(self):
        user = self.send("browser.createUserContext")["userContext"]
        page = FirefoxPage(self, self.send("browsingContext.create", type="tab", userContext=user)["context"])
        page.set_viewport_size({"width": 1280, "height": 720})
        yield page
        self.send("browser.removeUserContext", userContext=user)


class FirefoxPage:
    def __init__(self, firefox, context):
        self._firefox, self._context = firefox, context
        self.keyboard = self

    def goto(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")
        # Without a sound card, Firefox gives up on a WAV unless it is muted.
        self.evaluate("document.querySelectorAll('video').forEach((each) => (each.muted = true))")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", viewport=size)

    def screenshot(self, path, full_page=False):
        shot = self._send("browsingContext.captureScreenshot", origin="document" if full_page else "viewport")
        path.write_bytes(base64.b64decode(shot["data"]))

    def evaluate(self, source, argument=None):
        call = f"typeof it === 'function' ? it({json.dumps(argument)}) : it"
        reply = self._firefox.send(
            "script.evaluate",
            expression=f"(async (it) => JSON.stringify(await ({call}) ?? null))({source})",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def wait_for_function(self, source):
        _wait_for(lambda: self.evaluate(source), source)

    def click(self, selector):
        x, y = self.evaluate(
            """(selector) => {
              document.querySelector(selector).scrollIntoView({ block: "center" });
              const { x, y, width, height } = document.querySelector(selector).getBoundingClientRect();
              return [x + width / 2, y + height / 2];
            }""",
            selector,
        )
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *presses])
        # Or two clicks in a row would count as a double click.
        self._send("input.releaseActions")

    def fill(self, selector, text):
        self.evaluate("(name) => (e => (e.focus(), e.select()))(document.querySelector(name))", selector)
        self.type(text)

    def select_option(self, selector, value):
        choose = """([name, value]) => Object.assign(document.querySelector(name), { value })
          .dispatchEvent(new Event("change"))"""
        self.evaluate(choose, [selector, value])

    def press(self, chord):
        keys = [_KEYS.get(key, key) for key in chord.split("+")]
        downs = [{"type": "keyDown", "value": key} for key in keys]
        self._perform("key", [*downs, *({"type": "keyUp", "value": key} for key in reversed(keys))])

    def type(self, text):
        self._perform("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def _perform(self, kind, actions):
        self._send("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def _send(self, method, **params):
        return self._firefox.send(method, context=self._context, **params)
