"""features.jsonl joins three parts, each of which is made and redone apart from the others."""

from collections.abc import Iterator

from how2.common.files import write_bytes
from how2.config import Config
from how2.records import Features
from how2.runner.digests import fingerprint
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode


def join_features(workdir: Workdir, config: Config) -> None:
    features = workdir.features
    features.mend()
    stamp = workdir.state / "features.stamp"
    if features.exists() and stamp.exists() and stamp.read_text() == _state(workdir, config):
        return
    features.write(encode([row]) for row in _rows(workdir, config))
    write_bytes(stamp, _state(workdir, config).encode())


def _state(workdir: Workdir, config: Config) -> str:
    manifests = (workdir.videos, workdir.speech, workdir.visual, workdir.text, workdir.features)
    return fingerprint(config.visual.model, config.visual.enabled, [each.digest() for each in manifests])


def _rows(workdir: Workdir, config: Config) -> Iterator[Features]:
    for video_id in workdir.videos.blocks():
        speech, text = workdir.speech.first(video_id), workdir.text.first(video_id)
        visual = workdir.visual.first(video_id)
        if visual and (visual.model != config.visual.model or not config.visual.enabled):
            visual = None
        if speech or visual or text:
            yield Features(video_id=video_id, speech=speech, visual=visual, text=text)
