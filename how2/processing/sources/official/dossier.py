"""All that the release and the copies say of one official video. `fetch` files it for the later stages."""

import msgspec
from msgspec import Struct

from how2.records import Video
from how2.workdir.folder import Workdir


class Segment(Struct, array_like=True, gc=False):
    id: str
    # As the release spells them: its checksums tell 8.3 from 8.30.
    start: str
    end: str

    @property
    def span(self) -> tuple[float, float]:
        return float(self.start), float(self.end)


class Dossier(Struct, omit_defaults=True):
    # In the order spoken.
    segments: list[Segment] = []
    # Sentence id to its first and past-last character in the subtitles' text.
    offsets: dict[str, tuple[int, int]] = {}
    subtitles_sha1: str | None = None
    english: dict[str, str] = {}
    # For the 300h set: the 2000h set's wording, which the 300h checksums do not vouch for.
    english_2000h: dict[str, str] = {}
    portuguese: dict[str, str] = {}
    # The summary task's texts, already in word tokens.
    summary: str | None = None
    transcript: str | None = None
    # Kaldi addresses and an .npy file, all of them read once and found whole.
    matrices: dict[str, str] = {}
    cmvn: str | None = None
    action_features: str | None = None


class Leads(Struct, omit_defaults=True):
    """A dossier without features, and every place where the copies claim to have them."""

    dossier: Dossier
    # Under each sentence's id, and the video's id for its CMVN statistics.
    addresses: dict[str, list[str]] = {}
    action_features: list[str] = []
    # For each kind of text in the dossier, the file that gave its first line, or "release".
    origins: dict[str, str] = {}

    def files(self) -> list[str]:
        archives = {address.rpartition(":")[0] for each in self.addresses.values() for address in each}
        return sorted(archives) + self.action_features


def read_dossier(workdir: Workdir, video: Video) -> Dossier:
    """Empty for a video that is not official."""
    if video.official is None:
        return Dossier()
    return msgspec.json.decode(workdir.resolve(video.official).read_bytes(), type=Dossier)
