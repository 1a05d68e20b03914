"""The authors' normalised references for speech recognition on dev5, which are public."""

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.processing.sources.official.release import Release, description, matches
from how2.records import Sentence
from how2.workdir.folder import Workdir

_NAME = "eval/asr/dev5.filtered.en"


class Dev5References:
    """The references that a work folder keeps, which may be none."""

    def __init__(self, workdir: Workdir) -> None:
        self._path = workdir.root / "release" / _NAME
        self._texts: dict[str, str] = {}
        data = self._path.read_bytes() if self._path.is_file() else b""
        if matches(data, description().files[_NAME]):
            # A line is `words (<video>-<sentence id>)`, with any dash inside the two ids as `_`.
            for line in data.decode().splitlines():
                words, _, name = line.rpartition("(")
                self._texts[name.rstrip(") ").rpartition("-")[2]] = words.strip()

    def obtain(self, release: Release) -> None:
        """Keep the file in the work folder, if a copy or the network has it. No stage depends on it."""
        try:
            if not self._texts and (data := release.read(_NAME)):
                write_bytes(self._path, data)
        except How2Error as error:
            say(f"Going on without dev5's references for speech recognition. {error}")

    def of(self, sentence: Sentence) -> str | None:
        """Return an official sentence's reference, in lower case and without punctuation, or None."""
        return self._texts.get(sentence.id.replace("-", "_")) if sentence.fixed_times else None
