"""What an export holds, counted before it is written."""

from collections import Counter
from dataclasses import dataclass, field

from how2.records import Video
from how2.tools.export.items import Talk


@dataclass
class SplitContents:
    videos: list[Video] = field(default_factory=list)
    sentences: int = 0
    words: int = 0
    seconds: float = 0.0
    # How many sentences have each part: audio, text, text_pt, speech_features and so on.
    parts: Counter[str] = field(default_factory=Counter)


@dataclass
class Contents:
    language: str
    splits: dict[str, SplitContents] = field(default_factory=dict)
    translations: set[str] = field(default_factory=set)
    speech_models: set[str] = field(default_factory=set)
    visual_models: set[str] = field(default_factory=set)

    def add(self, split: str, talk: Talk) -> None:
        counts = self.splits.setdefault(split, SplitContents())
        counts.videos.append(talk.video)
        for item in talk.items:
            counts.sentences += 1
            counts.words += len((item.text or "").split())
            counts.seconds += item.span[1] - item.span[0] if item.span else 0
            parts = {
                "text": item.text,
                "words": item.timed_words(),
                "audio": item.audio_file,
                "video": item.video_file,
            }
            counts.parts.update(name for name, part in parts.items() if part)
            counts.parts.update(
                [*(f"text_{language}" for language in item.translations), *item.array_readers]
            )
            self.translations.update(item.translations)
        if talk.features.speech:
            self.speech_models.add(talk.features.speech.model)
        if talk.features.visual:
            self.visual_models.add(talk.features.visual.model)

    @property
    def videos(self) -> list[Video]:
        return [video for counts in self.splits.values() for video in counts.videos]

    @property
    def sentences(self) -> int:
        return sum(counts.sentences for counts in self.splits.values())

    @property
    def parts(self) -> Counter[str]:
        return sum((counts.parts for counts in self.splits.values()), Counter())
