"""An HTTP proxy on loopback that connects only to public addresses, for URLs that came from a stranger.

yt-dlp follows redirects inside requests and libcurl, so a proxy is the one place where every connection can
be seen. It resolves each name once and connects to the address that it checked, which defeats DNS rebinding.
"""

import os
import re
import secrets
import socket
import ssl
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from selectors import EVENT_READ, DefaultSelector
from socketserver import ThreadingTCPServer
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies

from yt_dlp.socks import ProxyType, sockssocket
from yt_dlp.utils.networking import select_proxy

_NAT64 = IPv6Network("64:ff9b::/96")
# A domain name with a top-level domain that is not reserved for private use.
_PUBLIC_NAME = re.compile(r"[\w.-]+\.(?!(?:localhost|local|internal|lan|arpa)\.?$)[a-z][a-z\d-]+\.?")
_SOCKS_VERSIONS = {"socks": ProxyType.SOCKS4, "socks4": ProxyType.SOCKS4, "socks4a": ProxyType.SOCKS4A}
_CONNECT_TIMEOUT_SECONDS = 10
_CHUNK_BYTES = 1 << 16


def is_public(address: str) -> bool:
    """Return whether an IP address is globally routable. An IPv4 address inside an IPv6 one decides."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner or ip.is_site_local:
            return bool(inner) and is_public(str(inner))
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


class AddressGuard(ThreadingTCPServer):
    """The proxy. It drops a connection that it cannot or may not make, and notes which of the two it was."""

    daemon_threads = True

    def __init__(self, proxy: str | None, source_address: str | None) -> None:
        """`proxy` and `source_address` are the user's, as yt-dlp's options of those names have them."""
        super().__init__(("127.0.0.1", 0), _Relay)
        self.proxies = getproxies() if proxy is None else {"all": proxy}
        if "http" in self.proxies:
            self.proxies.setdefault("https", self.proxies["http"])
        self.source_address = (source_address, 0) if source_address else None
        # The password keeps this machine's other users from reaching the user's own proxy through it.
        self.url = f"http://how2:{secrets.token_hex()}@127.0.0.1:{self.server_address[1]}"
        self.has_refused = self.has_failed = False

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Serve in a thread until the block ends."""
        # libcurl and urllib go around even an explicit proxy for the hosts that these variables name.
        bypass = {name: os.environ.pop(name) for name in list(os.environ) if name.lower() == "no_proxy"}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            os.environ.update(bypass)
            self.shutdown()
            self.server_close()

    def connect(self, host: str, port: int, proxy: SplitResult | None) -> socket.socket:
        """Return a connection to a public host or to the user's proxy for it, or raise `OSError`."""
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (socket.gaierror, UnicodeError):
            found = []
        # IPv4 goes first, since yt-dlp would time out while an unroutable IPv6 address is tried.
        addresses = sorted((str(each[4][0]) for each in found), key=lambda address: ":" in address)
        # Behind a proxy, this machine may have no DNS, and then only the name can be judged.
        if not all(map(is_public, addresses)) or (proxy and not (found or _PUBLIC_NAME.fullmatch(host))):
            self.has_refused = True
            raise PermissionError(host)
        for address in [host] if proxy else addresses:
            with suppress(OSError):
                return self._open(address, port, proxy)
        self.has_failed = True
        raise ConnectionError(host)

    def _open(self, host: str, port: int, proxy: SplitResult | None) -> socket.socket:
        if proxy is None:
            return socket.create_connection((host, port), _CONNECT_TIMEOUT_SECONDS, self.source_address)
        if proxy.scheme.startswith("socks"):
            tunnel = sockssocket()
            tunnel.settimeout(_CONNECT_TIMEOUT_SECONDS)
            version = _SOCKS_VERSIONS.get(proxy.scheme, ProxyType.SOCKS5)
            user, password = (each and unquote(each) for each in (proxy.username, proxy.password))
            tunnel.setproxy(version, proxy.hostname, proxy.port or 1080, True, user, password)
            tunnel.connect((host, port))
            return tunnel
        is_tls, name = proxy.scheme == "https", str(proxy.hostname)
        plain = self._open(name, proxy.port or (443 if is_tls else 80), None)
        return ssl.create_default_context().wrap_socket(plain, server_hostname=name) if is_tls else plain


class _Relay(BaseHTTPRequestHandler):
    """Serves one request: a CONNECT tunnel, or plain HTTP."""

    server: AddressGuard
    # What follows the headers must stay in the socket, from which it is relayed.
    rbufsize = 0

    def handle(self) -> None:
        with suppress(OSError, ValueError):
            self.raw_requestline = self.rfile.readline(_CHUNK_BYTES)
            password = _credentials(urlsplit(self.server.url))
            if self.parse_request() and self.headers["Proxy-Authorization"] == password:
                self._forward()

    def log_message(self, *arguments: object) -> None:
        """Log nothing, as URLs can hold secrets."""

    def _forward(self) -> None:
        is_tunnel = self.command == "CONNECT"
        url = urlsplit(f"https://{self.path}" if is_tunnel else self.path)
        chosen = url.hostname and select_proxy(url.geturl(), self.server.proxies)
        proxy = urlsplit(chosen if "://" in chosen else f"http://{chosen}") if chosen else None
        http_proxy = proxy if proxy and not proxy.scheme.startswith("socks") else None
        with self.server.connect(url.hostname or "", url.port or 80, proxy) as remote:
            if is_tunnel and not http_proxy:
                self.connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                remote.sendall(self._head(url, http_proxy))
            # A second request on a plain connection could name another host, so only this one's body passes.
            self._copy(remote, float("inf") if is_tunnel else int(self.headers["Content-Length"] or 0))

    def _head(self, url: SplitResult, proxy: SplitResult | None) -> bytes:
        """Return the request line and the headers for the next hop, which is the site or an HTTP proxy."""
        target = self.path if proxy else self.path.removeprefix(f"{url.scheme}://{url.netloc}") or "/"
        for name in ("Connection", "Proxy-Connection", "Proxy-Authorization"):
            del self.headers[name]
        headers = self.headers.items()
        headers += [("Connection", "close")] if self.command != "CONNECT" else []
        headers += [("Proxy-Authorization", _credentials(proxy))] if proxy and proxy.username else []
        lines = [f"{self.command} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
        return "\r\n".join([*lines, "", ""]).encode("latin-1")

    def _copy(self, remote: socket.socket, upload_bytes: float) -> None:
        """Copy both ways until either side closes, or the client sends more than `upload_bytes`."""
        with DefaultSelector() as selector:
            selector.register(remote, EVENT_READ, (remote, self.connection))
            selector.register(self.connection, EVENT_READ, (self.connection, remote))
            while True:
                for source, target in (key.data for key, _ in selector.select()):
                    data = source.recv(_CHUNK_BYTES)
                    upload_bytes -= len(data) if target is remote else 0
                    if not data or upload_bytes < 0:
                        return
                    target.sendall(data)


def _credentials(proxy: SplitResult) -> str:
    """Return the Proxy-Authorization header for the user and password in a proxy's URL."""
    return "Basic " + b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
