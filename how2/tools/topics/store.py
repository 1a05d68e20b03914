"""Keep a work folder's topics, found once for each state of its text, beside the user's names for them."""

import re
from collections import defaultdict
from collections.abc import Set

import msgspec

from how2.common.files import digest, read_state, read_text, write_bytes
from how2.common.tables import write_table
from how2.pipeline import config
from how2.processing.text.language import base_language
from how2.processing.text.normalise import lower_case
from how2.tools.topics.names import Name, Naming, match_names, read_names, write_names
from how2.tools.topics.records import Topic, TopicModel
from how2.workdir.folder import Workdir


class TopicStore:
    """The topic files of one work folder."""

    def __init__(self, workdir: Workdir) -> None:
        self.names_path = workdir.root / "topics" / "names.csv"
        self.videos_path = workdir.root / "topics" / "videos.csv"
        self._previous_path = workdir.root / "topics" / "names.previous.csv"
        self._model_path = workdir.state / "topics.json"
        self._workdir = workdir

    def saved(self) -> TopicModel | None:
        """Return the topics of the last run, or None if there are none that can be read."""
        return read_state(self._model_path, TopicModel)

    def find(self, count: int | None = None) -> TopicModel:
        """Return the topics of the current text. A `count` is remembered until another, or 0, is given."""
        saved, language = self.saved(), base_language(config.load(self._workdir).language)
        sentences = defaultdict(list)
        for sentence in self._workdir.sentences:
            if sentence.text:
                sentences[sentence.video_id].append(sentence.text)
        texts = {video_id: lower_case(" ".join(each), language) for video_id, each in sentences.items()}
        count = (saved.count if saved and count is None else count) or None
        source = digest(msgspec.json.encode([language, texts]))
        if saved and (saved.source, saved.count) == (source, count):
            return saved

        from how2.tools.topics.lda import find_topics

        return TopicModel(source, count, find_topics(texts, language, count))

    def names(self) -> list[Name]:
        """Return the user's names, each with the words of the topic that it was given to."""
        saved = self.saved()
        return read_names(self.names_path, saved.topics if saved else [])

    def naming(self, topics: list[Topic]) -> Naming:
        """Return the user's names, matched to these topics."""
        return match_names(self.names(), topics)

    def delete(self, video_ids: Set[str]) -> None:
        """Take these videos out of the saved topics, with the words that no other video of a topic has."""
        if not (model := self.saved()):
            return
        language, sentences = base_language(config.load(self._workdir).language), self._workdir.sentences
        naming, gone = self.naming(model.topics), set[str]()
        for topic in (each for each in model.topics if not video_ids.isdisjoint(each.videos)):
            topic.videos = {name: share for name, share in topic.videos.items() if name not in video_ids}
            rows = (row for name in topic.videos for row in sentences.of(name))
            text = lower_case(" ".join(row.text or "" for row in rows), language)
            gone.update(word for word in topic.words if word not in text)
            topic.words = [word for word in topic.words if word in text]
        names = [name for name, topic in zip(naming.names, model.topics, strict=True) if topic.videos]
        model.topics = [topic for topic in model.topics if topic.videos]
        self._save(model, Naming(names, naming.unmatched))
        if gone and self._previous_path.exists():
            pattern = rf"\b({'|'.join(map(re.escape, gone))})\b ?"
            write_bytes(self._previous_path, re.sub(pattern, "", read_text(self._previous_path)).encode())

    def update(self, count: int | None) -> tuple[list[Topic], Naming]:
        """Find the topics and write their files. The names file is rewritten only if the topics change."""
        # A mistake in the names should not have to wait for the search.
        self.naming([])
        model = self.find(count)
        if not model.topics:
            return [], Naming([], [])
        naming = self.naming(model.topics)
        self._save(model, naming)
        return model.topics, naming

    def _save(self, model: TopicModel, naming: Naming) -> None:
        saved = self.saved()
        if not self.names_path.exists():
            write_names(self.names_path, model.topics, naming)
        elif not saved or [topic.words for topic in saved.topics] != [topic.words for topic in model.topics]:
            # The user may have added columns of their own.
            write_bytes(self._previous_path, self.names_path.read_bytes())
            write_names(self.names_path, model.topics, naming)
        rows = [
            (video_id, str(number), name, f"{share:.3f}")
            for number, (topic, name) in enumerate(zip(model.topics, naming.names, strict=True), 1)
            for video_id, share in topic.videos.items()
        ]
        write_table(self.videos_path, ("video_id", "topic", "name", "share"), sorted(rows))
        write_bytes(self._model_path, msgspec.json.encode(model))
