"""From `--subset` and the copies to the official videos that are wanted."""

from collections.abc import Callable
from pathlib import Path

from how2.common.errors import How2Error
from how2.common.files import digest
from how2.processing.sources.lists import read_video_ids
from how2.processing.sources.official import roster
from how2.processing.sources.official.copies import Copies
from how2.processing.sources.official.leads import Collector
from how2.processing.sources.official.release import Release, description
from how2.processing.sources.official.unpack import unpack
from how2.processing.sources.online.network import Network
from how2.processing.sources.wanted import Wanted
from how2.workdir.folder import Workdir


def discover_official(
    workdir: Workdir, network: Network, file_digest: Callable[[str], str | None]
) -> tuple[dict[str, Wanted], dict[str, str]]:
    """The wanted videos by id, and the split of each video that was passed over."""
    config = network.config
    copies = Copies([_as_folder(copy, workdir, file_digest) for copy in config.copies])
    url = None if config.offline else config.release_url or description().release_url
    release = Release(workdir.root / "release", copies.like, url, network.proxy())
    ids = read_video_ids(workdir.resolve(config.ids)) if config.ids else {}
    held = {video.id: video.split for video in workdir.videos}
    chosen, passed_over = roster.choose(config, release, copies, ids, held)
    videos = Collector(config, release, copies, chosen).videos(workdir.relative)
    return {video.name: video for video in videos}, passed_over


def _as_folder(copy: str, workdir: Workdir, file_digest: Callable[[str], str | None]) -> Path:
    path = workdir.resolve(copy)
    if not path.is_dir():
        folder = workdir.root / "copies" / digest(copy.encode())
        unpack(path, folder, file_digest(copy))
        return folder
    if workdir.root.is_relative_to(path):
        raise How2Error(
            f"The work folder lies within the copy {path}, which how2 never changes. Move it out."
        )
    if not any(path.iterdir()):
        raise How2Error(f"The copy {path} is empty. Bring it back, or drop it with `--forget {path}`.")
    return path
