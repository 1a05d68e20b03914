"""A topic, and what a work folder remembers of the last search for topics."""

from msgspec import Struct


class Topic(Struct):
    """A topic's top words and its videos."""

    words: list[str]
    # Each video whose main topic this is, and the share of its words that the topic has.
    videos: dict[str, float]


class TopicModel(Struct):
    """The topics of a corpus, and what they were computed from."""

    # A digest of the text and language that the topics were found in.
    source: str
    # The number of topics that was asked for, if one was.
    count: int | None
    topics: list[Topic]
