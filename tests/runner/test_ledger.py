import os

from hypothesis import given
from hypothesis import strategies as st

from how2.records import Sentence
from how2.runner.ledger import Entry, Ledger, rows_digest
from how2.workdir.folder import Workdir
from how2.workdir.manifest import encode


def record(ledger, video):
    rows = encode(Sentence(id=f"{video}_{n}", video_id=video, text="Line\nand\u2028line.") for n in range(2))
    ledger.record(video, Entry("made from", "judged by", rows_digest(rows), None, None), rows)


@given(st.floats(0, 1))
def test_a_journal_cut_anywhere_keeps_its_whole_records_and_takes_more(tmp_path_factory, share):
    workdir = Workdir(tmp_path_factory.mktemp("work"))
    workdir.state.mkdir()
    ledger, journal, ends = (
        Ledger(workdir, "segment", workdir.sentences),
        workdir.state / "segment.journal",
        {},
    )
    for video in "cab":
        record(ledger, video)
        ends[video] = journal.stat().st_size
    os.truncate(journal, size := round(share * ends["b"]))
    record(Ledger(workdir, "segment", workdir.sentences), "d")
    Ledger(workdir, "segment", workdir.sentences).commit("abcd")
    whole = sorted([*(video for video, end in ends.items() if end <= size), "d"])
    assert [row.id for row in workdir.sentences] == [f"{video}_{n}" for video in whole for n in range(2)]
