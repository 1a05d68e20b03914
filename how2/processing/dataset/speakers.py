"""A split's Kaldi tables with the text's speakers in place of the videos, and CMVN statistics for each."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from how2.processing.dataset.groups import person
from how2.processing.dataset.layout import Folder, Recording, Utterance
from how2.processing.features.archives import cmvn_statistics, read_matrix, write_matrices


def write_by_speaker(
    recordings: Iterable[Recording], tables: frozenset[str], folder: Path, address: Path
) -> None:
    """Write the utterances that are in all `tables` into `folder`, which will be moved to `address`.

    Kaldi wants utterances to sort as their speakers do, so each id becomes `<speaker>-<sentence id>`.
    """
    spoken: dict[str, list[tuple[str, Utterance]]] = defaultdict(list)
    wavs = {}
    for recording in recordings:
        for each in (each for each in recording.utterances if tables <= recording.tables_of(each)):
            # Every character of a name then sorts after the hyphen.
            speaker = re.sub(r"[\x00-/:-@\[-`{-\x7f\s]+", "_", person(recording.id, each.speaker))
            spoken[speaker].append((recording.id, each._replace(id=f"{speaker}-{each.id}", texts={})))
            wavs[recording.id] = recording.wav
    statistics = []
    with Folder(folder) as kaldi:
        for speaker, rows in sorted(spoken.items()):
            rows.sort(key=lambda row: row[1].id)
            kaldi.write("utt2spk", (f"{each.id} {speaker}" for _, each in rows))
            kaldi.write("spk2utt", [" ".join([speaker, *(each.id for _, each in rows)])])
            if "segments" in tables:
                kaldi.write(
                    "segments", (" ".join([each.id, video, *(each.times or ())]) for video, each in rows)
                )
            if "text" in tables:
                kaldi.write("text", (f"{each.id} {each.normalised}" for _, each in rows))
            if "feats.scp" in tables:
                kaldi.write("feats.scp", (f"{each.id} {each.matrix}" for _, each in rows))
                matrices = (read_matrix(str(each.matrix)) for _, each in rows)
                statistics.append((speaker, cmvn_statistics(matrices)))
        if "wav.scp" in tables:
            kaldi.write("wav.scp", (f"{video} {wav}" for video, wav in sorted(wavs.items())))
        if statistics:
            offsets = write_matrices(folder / "cmvn.ark", statistics)
            kaldi.write(
                "cmvn.scp", (f"{name} {address / 'cmvn.ark'}:{offset}" for name, offset in offsets.items())
            )
