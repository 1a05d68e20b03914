"""Export the folder that ESPnet's How2 recipes read, which is laid out as the 300h release was."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from how2.common.console import say
from how2.common.errors import How2Error
from how2.pipeline.config import load
from how2.processing.dataset import layout
from how2.processing.features.archives import copy_matrix
from how2.processing.recognition.machine_text import MACHINE
from how2.processing.sources.recipe import spelled
from how2.processing.text.language import base_language
from how2.processing.text.normalise import normalise
from how2.tools.export.format import Contents, Format, Request, Requirement
from how2.tools.export.items import Item, Recording
from how2.workdir.catalog import Catalog

_FEATURES = "features/fbank_pitch_181506"
_USAGE = """\
Give this folder to ESPnet as `HOW2_TEXT` for `egs2/how2/asr1`, or as the corpus of `egs/how2/st1`. The test
split is called `dev5`. The recipes know only two names, so `text.id.en` is the spoken text, in {spoken}.
{target} The `.scp` files hold absolute paths, so export again if this folder moves.
"""


def make_format(request: Request) -> Format:
    """Return the format for a corpus. With a translation, only the sentences that have it are written."""
    language, target = load(request.workdir).language, _target(request)

    def is_whole(item: Item) -> bool:
        # What a recogniser wrote is no part of How2.
        is_real = not (item.video.is_how2 and item.origin == MACHINE)
        has_parts = item.span and item.entry.matrix and normalise(item.text or "", language=language)
        return bool(is_real and has_parts and (not target or target in item.translations))

    what = (
        f"all of text, speech features and a translation into {target}"
        if target
        else "both text and speech features"
    )
    remedy = "Features need `how2 extract-features`." + " `--to none` needs no translation." * bool(target)
    translated = f"`text.id.pt` is its translation into {target}." if target else "There is no translation."
    usage = _USAGE.format(spoken=language, target=translated)
    finish = partial(_finish, f"text.id.en is in '{language}'. {translated.replace('`', '')}")
    write = partial(_write, request, target)
    return Format(
        "ESPnet's How2 data",
        write,
        usage,
        Requirement(what, is_whole, remedy),
        ("speech_features",),
        finish=finish,
    )


def _target(request: Request) -> str | None:
    """Return the language that was asked for, or else Portuguese, or else the only one."""
    codes = sorted(
        {code for video in Catalog(request.workdir) for each in video.sentences for code in each.translations}
    )
    if request.to is None:
        portuguese = [code for code in codes if base_language(code) == "pt"]
        return next(iter(portuguese or (codes if len(codes) == 1 else [])), None)
    chosen = next((code for code in codes if code.lower() == request.to.lower()), None)
    if chosen is None and request.to.lower() != "none":
        raise How2Error(
            f"The corpus has no translation into {request.to}. --to takes: {', '.join([*codes, 'none'])}."
        )
    return chosen


def _write(
    request: Request,
    target: str | None,
    folder: Path,
    split: str,
    recordings: Iterable[Recording],
    contents: Contents,
) -> None:
    name, counts = "dev5" if split == "test" else split, contents.splits[split]
    archive = f"{_FEATURES}/raw_fbank_pitch_{name}.ark"
    tables = {
        "segments",
        "text",
        "feats.scp",
        *(["wav.scp"] if counts.parts["audio"] == counts.sentences else []),
    }
    (folder / _FEATURES).mkdir(parents=True, exist_ok=True)
    with layout.Folder(folder / "data" / name) as data, (folder / archive).open("wb") as file:

        def copied(address: str | None, key: str) -> str:
            # The two recipes take the release's ARK_PATH for different folders, but both leave this alone.
            return f"{request.out / archive}:{copy_matrix(request.workdir.address(str(address)), key, file)}"

        for recording in recordings:
            utterances, items = [], sorted(recording.items, key=lambda item: item.id)
            for item in items:
                assert item.span and item.text
                texts = {"en": item.text} | ({"pt": item.translations[target]} if target else {})
                lines = {code: text.replace("\r", " ").replace("\n", " ") for code, text in texts.items()}
                times, normalised = (
                    (spelled(item.span[0]), spelled(item.span[1])),
                    normalise(item.text, language=contents.language),
                )
                utterances.append(
                    layout.Utterance(item.id, times, lines, normalised, copied(item.entry.matrix, item.id))
                )
            video, speech = recording.video.id, recording.features.speech
            cmvn = copied(speech.cmvn if speech else None, video)
            rows = layout.Recording(
                video, utterances, str(recording.audio_file) if recording.audio_file else None, cmvn
            )
            data.write_texts(rows, utterances[0].texts)
            data.write_kaldi(rows, frozenset(tables))
            if MACHINE in contents.origins:
                data.write("utt2origin", (f"{item.id} {item.origin}" for item in items))


def _finish(languages: str, folder: Path, contents: Contents) -> None:
    say(languages)
    if missing := [name for name in ("train", "val", "dev5") if not (folder / "data" / name).is_dir()]:
        say(f"ESPnet's recipes need train, val and dev5. This corpus has nothing in {' or '.join(missing)}.")
