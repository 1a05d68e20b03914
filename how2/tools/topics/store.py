"""Keep a work folder's topics, found once for each state of its text, beside the user's names for them."""

from collections import defaultdict
from contextlib import suppress

import msgspec

from how2.common.files import digest, write_bytes
from how2.common.tables import write_table
from how2.pipeline import config
from how2.tools.topics.names import Naming, match_names, read_names, write_names
from how2.tools.topics.records import Topic, TopicModel
from how2.workdir.folder import Workdir


class TopicStore:
    """The topic files of one work folder."""

    def __init__(self, workdir: Workdir) -> None:
        self.names_path = workdir.root / "topics" / "names.csv"
        self.videos_path = workdir.root / "topics" / "videos.csv"
        self._model_path = workdir.state / "topics.json"
        self._workdir = workdir

    def saved(self) -> TopicModel | None:
        """Return the topics of the last run, or None if there are none that can be read."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self._model_path.read_bytes(), type=TopicModel)
        return None

    def find(self, count: int | None = None) -> TopicModel:
        """Return the topics of the current text. A `count` is remembered until another, or 0, is given."""
        saved, texts = self.saved(), self._texts()
        language = config.load(self._workdir).language
        count = (saved.count if saved and count is None else count) or None
        source = digest(msgspec.json.encode([language, texts]))
        if saved and (saved.source, saved.count) == (source, count):
            return saved

        from how2.tools.topics.lda import find_topics

        return TopicModel(source, count, find_topics(texts, language, count))

    def naming(self, topics: list[Topic]) -> Naming:
        """Return the user's names, matched to these topics."""
        saved = self.saved()
        return match_names(read_names(self.names_path, saved.topics if saved else []), topics)

    def update(self, count: int | None) -> tuple[list[Topic], Naming]:
        """Find the topics and write their files. The names file is rewritten only if the topics change."""
        # A mistake in the names should not have to wait for the search.
        self.naming([])
        saved, model = self.saved(), self.find(count)
        if not model.topics:
            return [], Naming([], [])
        naming = self.naming(model.topics)
        if not self.names_path.exists():
            write_names(self.names_path, model.topics, naming)
        elif not saved or [topic.words for topic in saved.topics] != [topic.words for topic in model.topics]:
            self._rewrite_names(model.topics, naming)
        self._write_videos(model.topics, naming)
        write_bytes(self._model_path, msgspec.json.encode(model))
        return model.topics, naming

    def _texts(self) -> dict[str, str]:
        sentences = defaultdict(list)
        for sentence in self._workdir.sentences:
            if sentence.text:
                sentences[sentence.video_id].append(sentence.text)
        return {video_id: " ".join(texts) for video_id, texts in sentences.items()}

    def _rewrite_names(self, topics: list[Topic], naming: Naming) -> None:
        # The user may have added columns of their own.
        write_bytes(self.names_path.with_name("names.previous.csv"), self.names_path.read_bytes())
        write_names(self.names_path, topics, naming)

    def _write_videos(self, topics: list[Topic], naming: Naming) -> None:
        rows = [
            (video_id, str(number), name, f"{share:.3f}")
            for number, (topic, name) in enumerate(zip(topics, naming.names, strict=True), 1)
            for video_id, share in topic.videos.items()
        ]
        write_table(self.videos_path, ("video_id", "topic", "name", "share"), sorted(rows))
