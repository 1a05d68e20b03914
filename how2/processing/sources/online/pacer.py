"""One pace for a site, kept in a file so that it holds across processes and machines."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from how2.common.files import write_bytes

_LONGEST_BACKOFF = 3600


class _State(msgspec.Struct):
    last_start: float = 0
    paused_until: float = 0
    # Pauses since the last answer that was no refusal to serve.
    strikes: int = 0
    reached: bool = False


class Pacer:
    """Spaces a site's requests by `interval` seconds, and pauses them all when the site asks."""

    def __init__(self, path: Path, interval: float, backoff: float) -> None:
        self._path = path
        self._interval = interval
        self._backoff = backoff

    def take_turn(self) -> None:
        """Return when this process may start on a video."""
        while True:
            with self._state() as state:
                wait = max(state.last_start + self._interval, state.paused_until) - time.time()
                if wait <= 0:
                    state.last_start = time.time()
                    return
            time.sleep(wait)

    def sit_out_pause(self) -> None:
        """Return when the site's pause, if any, is over."""
        while (wait := self.pause_left()) > 0:
            time.sleep(wait)

    def pause_left(self) -> float:
        """Return the seconds until the pause ends, which are negative if it has."""
        with self._lock():
            return self._read().paused_until - time.time()

    def pause(self, seconds: float | None) -> int:
        """Pause all downloads for `seconds`, or twice as long as last time. Return the pauses in a row."""
        with self._state() as state:
            # Requests that were in flight together are refused together, and count once.
            state.strikes += state.paused_until <= time.time()
            if seconds is None:
                seconds = min(self._backoff * 2 ** max(state.strikes - 1, 0), _LONGEST_BACKOFF)
            state.paused_until = max(state.paused_until, time.time() + seconds)
            return state.strikes

    def answered(self) -> None:
        """Note that the site has served a request."""
        with self._state() as state:
            state.strikes, state.reached = 0, True

    def was_reached(self) -> bool:
        """Return whether the site has served a request in this run."""
        with self._lock():
            return self._read().reached

    def start_run(self) -> None:
        """Forget the last run's successes and failures. A pause that the site asked for still holds."""
        with self._state() as state:
            state.strikes, state.reached = 0, False

    def _read(self) -> _State:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self._path.read_bytes(), type=_State)
        return _State()

    def _lock(self) -> FileLock:
        # Readers take it too, because Windows cannot replace a file that is open.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(f"{self._path}.lock")

    @contextmanager
    def _state(self) -> Iterator[_State]:
        with self._lock():
            state = self._read()
            yield state
            write_bytes(self._path, msgspec.json.encode(state))
