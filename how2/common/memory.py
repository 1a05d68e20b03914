"""How much memory new processes may take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def workers_that_fit(wanted: int, megabytes_each: int) -> int:
    """Return how many of the `wanted` workers there is memory for, and at least one."""
    return max(1, min(wanted, available_memory() // (megabytes_each * 10**6))) if megabytes_each else wanted


def available_memory(root: Path = Path("/")) -> int:
    """Return the bytes that are free on the machine, or the limit of a container or a Slurm job if lower."""
    return min([psutil.virtual_memory().available, *_cgroup_limits(root)])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limit of each Linux control group that holds this process, in version 1 or 2."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text("utf-8").splitlines():
            _, controller, group = line.split(":", 2)
            for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
                name = "memory.limit_in_bytes" if controller else "memory.max"
                # A group without a limit has no such file, or "max" in it.
                with suppress(OSError, ValueError):
                    yield int((root / "sys/fs/cgroup" / controller / folder / name).read_bytes())
