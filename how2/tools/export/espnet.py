"""Export the folder that ESPnet's How2 recipe reads, which is laid out as the 300h release was."""

from pathlib import Path

from how2.common.console import say
from how2.common.errors import How2Error
from how2.processing.dataset.layout import Folder, Utterance
from how2.processing.features.archives import copy_matrix
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.recipe import spelled
from how2.processing.text.language import base_language
from how2.records import recording_id
from how2.tools.export.format import Contents, ExportRequest, Format, Requirement
from how2.tools.export.items import ExportItem
from how2.workdir.catalog import Catalog

_FEATURES = "features/fbank_pitch_181506"
_USAGE = """\
Give this folder to ESPnet as `HOW2_TEXT` for its recipe `egs2/how2/asr1`. The test split is called `dev5`.
The `.scp` files hold absolute paths, so export again if this folder moves. The files have the names of the
How2 release, so `text.id.en` is the spoken text, in {language}.
"""


def make_format(request: ExportRequest) -> Format:
    """Return the format for a corpus. With a translation, only the sentences that have it are written."""
    target = _target_language(request)

    def is_complete(item: ExportItem) -> bool:
        # What a recogniser wrote is no part of How2.
        is_added = item.video.is_how2 and item.origin == MACHINE
        has_parts = item.span and item.entry.matrix and item.normalised_text
        return bool(has_parts and not is_added and (not target or target in item.translations))

    what, remedy = "both text and speech features", "Features need `how2 extract-features`."
    translated = "There is no translation."
    if target:
        what = f"all of text, speech features and a translation into {target}"
        remedy += " `--to none` needs no translation."
        translated = f"`text.id.pt` is its translation into {target}."

    def write(folder: Path, contents: Contents) -> None:
        (folder / _FEATURES).mkdir(parents=True)
        for split in contents.splits:
            _write_split(request, target, folder, split, contents)
        say(f"text.id.en is in '{contents.language}'. {translated.replace('`', '')}")
        if empty := [name for name in ("train", "val", "dev5") if not (folder / "data" / name).is_dir()]:
            missing = " or ".join(empty)
            say(f"ESPnet's recipe needs train, val and dev5. This corpus has nothing in {missing}.")

    usage, requires = f"{_USAGE}{translated}\n", Requirement(what, is_complete, remedy)
    return Format(
        "ESPnet's How2 data", write, usage, requires, parts=("speech_features",), has_absolute_paths=True
    )


def _target_language(request: ExportRequest) -> str | None:
    """Return the language that was asked for, or else Portuguese, or else the only one."""
    sentences = (each for video in Catalog(request.workdir) for each in video.sentences)
    codes = sorted({code for each in sentences for code in each.translations})
    if request.to is None:
        portuguese = [code for code in codes if base_language(code) == "pt"]
        return next(iter(portuguese or (codes if len(codes) == 1 else [])), None)
    chosen = next((code for code in codes if code.lower() == request.to.lower()), None)
    if chosen is None and request.to.lower() != "none":
        raise How2Error(
            f"The corpus has no translation into {request.to}. --to takes: {', '.join([*codes, 'none'])}."
        )
    return chosen


def _write_split(
    request: ExportRequest, target: str | None, folder: Path, split: str, contents: Contents
) -> None:
    name, counts = "dev5" if split == "test" else split, contents.splits[split]
    archive = f"{_FEATURES}/raw_fbank_pitch_{name}.ark"
    has_audio = counts.parts["audio"] == counts.sentences
    with Folder(folder / "data" / name) as data, (folder / archive).open("wb") as file:

        def copied(address: str | None, key: str) -> str:
            # The recipe rewrites the release's placeholder ARK_PATH, and leaves an absolute path alone.
            return f"{request.out / archive}:{copy_matrix(request.workdir.address(str(address)), key, file)}"

        for recording in contents.recordings(split):
            video, speech = recording.video.id, recording.features.speech
            items, utterances = sorted(recording.items, key=lambda item: item.id), []
            for item in items:
                assert item.span and item.text and item.normalised_text
                texts = {"en": item.text} | ({"pt": item.translations[target]} if target else {})
                channel = item.entry.audio_channel
                entries = {
                    "segments": " ".join([recording_id(video, channel), *map(spelled, item.span)]),
                    "text": item.normalised_text,
                    "feats.scp": copied(item.entry.matrix, item.id),
                    **({"wav.scp": str(recording.audio_files[channel])} if has_audio else {}),
                }
                utterances.append(Utterance(item.id, video, texts, entries, audio_channel=channel))
            data.write_texts(utterances, utterances[0].texts)
            data.write_kaldi(video, utterances, copied(speech.cmvn if speech else None, video))
            if MACHINE in contents.origins:
                data.write_table("utt2origin", {item.id: item.origin for item in items})
