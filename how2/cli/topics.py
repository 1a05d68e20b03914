"""The command `how2 topics`."""

import click

from how2.cli.options import workdir_option
from how2.workdir.folder import Workdir


@click.command()
@workdir_option
@click.option(
    "--count",
    type=click.IntRange(0, 200),
    metavar="N",
    help="How many topics to find, up to 200. It is remembered; 0 restores the default. "
    "[default: 22, or fewer for a small corpus]",
)
def topics(workdir: Workdir, count: int | None) -> None:
    """Find the topics of the subtitles, and the topic of each video.

    Name them in WORKDIR/topics/names.csv. A name follows its topic when the corpus changes.
    """
    from how2.common.console import say, table
    from how2.tools.topics.store import TopicStore

    workdir.require(workdir.sentences, "segment")
    store = TopicStore(workdir)
    with workdir.locked():
        found, naming = store.update(count)
    if not found:
        say("Nothing to do: the corpus has no text to find topics in.")
        return
    rows = [
        (number, len(topic.videos), name or "-", " ".join(topic.words))
        for number, (topic, name) in enumerate(zip(found, naming.names, strict=True), 1)
    ]
    click.echo(table([("topic", "videos", "name", "top words"), *rows], ">><<"))
    say(f"Each video's topic is in {store.videos_path}.")
    if not all(naming.names):
        say(f"Name the topics in {store.names_path}.")
    if naming.unmatched:
        unmatched = ", ".join(f"'{name.text}'" for name in naming.unmatched)
        say(f"No topic now goes with {unmatched}. Move each name to a topic's row, or delete its own.")
