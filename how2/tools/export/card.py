"""Write the dataset card: what an export holds, where it came from, how it was made and how to cite it."""

import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import jinja2
import msgspec
import yaml
from langcodes import Language

from how2.common.files import write_bytes
from how2.pipeline.config import STAGES, Config
from how2.processing.recognition.models import SHORT_NAMES
from how2.records import Video
from how2.tools.export.destination import VIDEOS
from how2.tools.export.format import Contents, ExportRequest, Format
from how2.workdir.manifest import encode

_PART_LABELS = {
    "text": "text",
    "words": "word times",
    "phones": "phone times",
    "audio": "audio",
    "video": "video",
    "speech_features": "speech features",
    "sentence_vector": "a visual vector of their own",
    "sentence_windows": "a sequence of visual vectors",
    "video_vector": "their video's visual vector",
}
# The other settings of `fetch` name the user's sources, mirrors and pace.
_FETCH_SETTINGS = ("subset", "automatic_subtitles", "translations", "licenses", "max_height")


def write_card(folder: Path, name: str, target: Format, contents: Contents) -> None:
    """Write README.md, and videos.jsonl with each video's source and licence."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("how2.tools.export", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"literal": _literal, "number": "{:,}".format}
    videos, settings, has_vectors = contents.videos, contents.settings, "video_vector" in target.parts
    card = environment.get_template("card.md.jinja").render(
        header=_yaml(_header(name, target, contents)),
        name=name,
        version=version("how2"),
        title=target.title,
        usage=target.usage.format(split=next(iter(contents.splits)), language=contents.language),
        splits=contents.splits,
        parts=_parts(target, contents),
        origins=sorted(contents.origins),
        columns=contents.columns if "columns" in target.parts else [],
        keep=settings.assemble.condition,
        sample_rates=contents.describe_rates() if {"audio", "speech_features"} & {*target.parts} else "",
        upsampling=contents.describe_upsampling(),
        narrow_clips=contents.narrow_clips,
        selection=_selection(contents.request),
        asr_model=shareable(SHORT_NAMES.get(settings.transcribe.model, settings.transcribe.model)),
        speaker_model=settings.diarize.enabled and shareable(settings.diarize.model),
        speech_models=sorted(contents.speech_models) if "speech_features" in target.parts else [],
        visual_models=sorted(map(shareable, contents.visual_models)) if has_vectors else [],
        sources=Counter((_origin(video), video.license or "not stated") for video in videos).most_common(),
        official=any(video.is_how2 for video in videos),
        automatic=sum(video.automatic_subtitles for video in videos),
        settings=_yaml(_corpus_settings(settings)),
    )
    write_bytes(folder / "README.md", card.encode(errors="replace"))
    rows = (
        {
            "id": video.id,
            "split": split,
            "title": video.title,
            "source": public_address(video),
            "license": video.license,
        }
        for split, counts in contents.splits.items()
        for video in counts.videos
    )
    write_bytes(folder / VIDEOS, encode(rows))


def _selection(request: ExportRequest) -> list[str]:
    """Return the flags that chose a part of the corpus, each with its value."""
    flags = {"where": request.where, "split": ",".join(request.splits), "columns": ",".join(request.columns)}
    return [f"--{name} {' '.join(value.split())}" for name, value in flags.items() if value]


def _header(name: str, target: Format, contents: Contents) -> dict[str, Any]:
    """Return the metadata that the Hugging Face hub and `load_dataset` read from a card."""
    tags = [Language.get(code) for code in (contents.language, *sorted(contents.translations))]
    # The hub refuses a region or a script in `language`.
    header: dict[str, Any] = {
        "pretty_name": name,
        "language": list(dict.fromkeys(tag.language for tag in tags)),
    }
    if varieties := [str(tag) for tag in tags if str(tag) != tag.language]:
        header["language_bcp47"] = varieties
    if target.hub_files:
        files = [{"split": split, "path": target.hub_files.format(split=split)} for split in contents.splits]
        header["configs"] = [{"config_name": "default", "data_files": files}]
    return header


def _parts(target: Format, contents: Contents) -> dict[str, str]:
    """Return the labels of the parts that this export holds."""
    held = {"text", "words", *target.parts} & set(contents.parts)
    languages = sorted(contents.translations) if "translations" in target.parts else []
    return {part: label for part, label in _PART_LABELS.items() if part in held} | {
        f"text_{language}": f"a translation into {language}" for language in languages
    }


def _corpus_settings(settings: Config) -> dict[str, Any]:
    """Return the built-in stages' settings. Those of a user's own stay out, as they may hold secrets."""
    values = msgspec.to_builtins(settings)
    values["fetch"] = {key: values["fetch"][key] for key in _FETCH_SETTINGS}
    if settings.align.aligner == "gmm":
        del values["align"]["model"]
    return {
        stage.name: {key: shareable(value) for key, value in values[stage.name].items() if key != "device"}
        for stage in STAGES
        if stage.name in values
    }


def shareable(value: Any) -> Any:
    """Return a setting without the folders of the machine on which the corpus was built."""
    if isinstance(value, list):
        return [shareable(each) for each in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def public_address(video: Video) -> str:
    """Return a file's name, or a URL without the password or signature that it may carry."""
    source = video.source or video.media or video.subtitles or ""
    if not re.match("https?://", source, re.IGNORECASE):
        return Path(source).name
    url = urlsplit(source)
    query = urlencode([(key, value) for key, value in parse_qsl(url.query) if key in ("v", "id")])
    return url._replace(netloc=url.netloc.rpartition("@")[2], query=query, fragment="").geturl()


def _origin(video: Video) -> str:
    if video.is_how2:
        return "the How2 dataset"
    address = public_address(video)
    return urlsplit(address).netloc if "://" in address else "local files"


def _literal(text: str) -> str:
    """Return text escaped so that Markdown shows it as it is, even in a table."""
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", " ".join(text.split()))


def _yaml(value: dict[str, Any]) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True).rstrip()
