"""Videos are split into train, val, test and held, and written in the official layout.

It looks at the whole corpus at once, so it is the one stage that the runner does not drive.
"""

from how2.common.console import progress
from how2.common.files import atomic_folder
from how2.processing.dataset.stamp import read_stamp, remove_stamp, write_stamp
from how2.runner.digests import fingerprint
from how2.runner.ledger import require_finished
from how2.runner.stage import Context
from how2.workdir.catalog import Catalog
from how2.workdir.manifest import encode

VERSION = 1


def is_current(context: Context) -> bool:
    return read_stamp(context.workdir).fingerprint == _fingerprint(context)


def is_assembled(context: Context) -> bool:
    return is_current(context) and not read_stamp(context.workdir).changed(context.workdir)


def assemble(context: Context) -> bool:
    """Returns whether there was anything to do."""
    workdir, config = context.workdir, context.config
    require_finished(workdir, workdir.sentences, "segment")
    if any(video.media and not video.official for video in context.videos):
        require_finished(workdir, workdir.alignments, "align")
    if not context.options.force and is_assembled(context):
        return False

    from how2.processing.dataset.exclusions import read_exclusions
    from how2.processing.dataset.selection import Selection
    from how2.processing.dataset.writer import Writer

    made_from = _fingerprint(context)
    excluded = {each for path in config.assemble.exclude for each in read_exclusions(workdir.resolve(path))}
    selection = Selection(config.assemble, excluded)
    with Writer(workdir, config) as writer, atomic_folder(workdir.dataset) as folder:
        for entry in progress(Catalog(workdir), label="assemble", unit="video", total=len(context.videos)):
            selection.consider(entry)
            writer.add(entry)
        members = selection.members(workdir.state / "assignments.json")
        writer.write(members, folder)
        remove_stamp(workdir)
        workdir.members.write(encode([member]) for member in members)
    write_stamp(workdir, made_from)
    return True


def _fingerprint(context: Context) -> str:
    workdir, config = context.workdir, context.config
    manifests = (workdir.videos, workdir.sentences, workdir.alignments, workdir.clips, workdir.features)
    translations = sorted(map(workdir.relative, workdir.translations.glob("*.jsonl")))
    files = [
        *config.assemble.exclude,
        *translations,
        *(video.official for video in context.videos if video.official),
    ]
    # The .scp files hold absolute paths, so the folder's place counts too.
    settings = VERSION, str(workdir.root), config.language, config.fetch.subset, config.assemble
    return fingerprint(
        settings, [manifest.digest() for manifest in manifests], list(map(context.files, files))
    )
