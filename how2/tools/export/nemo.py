"""Export NVIDIA NeMo's speech manifests, which point to the clips in the work folder."""

from pathlib import Path

from how2.tools.export.format import AUDIO, MANIFEST_PARTS, Contents, Format
from how2.tools.export.items import count_samples
from how2.workdir.manifest import encode

_USAGE = """\
Give `{split}_manifest.json` to NeMo as a `manifest_filepath`. It names the clips in the work folder, so
export again if that moves. `text` is as written, and `normalised_text` has no capitals or punctuation. Word
times count from the start of the clip. Any clips without text are in `{split}_untranscribed.json`.
"""


def _write(folder: Path, contents: Contents) -> None:
    for split in contents.splits:
        for item in contents.items(split):
            assert item.audio_file
            row = {
                "audio_filepath": str(item.audio_file),
                **{name: value for name, value in item.record().items() if value is not None},
                # A recipe's sentence can outlast the copy of its video, and so its clip.
                "duration": count_samples(item.audio_file) / item.sample_rate,
                "lang": contents.language,
            }
            # NeMo would take a clip without text for silence, and train on it.
            with (folder / f"{split}_{'manifest' if item.text else 'untranscribed'}.json").open("ab") as file:
                file.write(encode([row]))


FORMAT = Format("NeMo manifests", _write, _USAGE, AUDIO, MANIFEST_PARTS, has_absolute_paths=True)
