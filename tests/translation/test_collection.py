import pytest
from click.testing import CliRunner

from how2.cli import main
from how2.workdir.catalog import Catalog
from tests.commands import how2
from tests.translation import crowd
from tests.translation.crowd import DRAFTS, collect, copied, edit_of, edited, in_dataset, issue, translate

EDITS = {source: edit_of(source) for source in DRAFTS}


@pytest.fixture
def workdir(tmp_path):
    return crowd.drafted_corpus(tmp_path)


@pytest.fixture
def rows(workdir):
    return issue(workdir)


def clean(rows):
    return [row for row in rows if row["draft"] == DRAFTS[row["sentence"]]]


def planted(rows):
    return [row for row in rows if row not in clean(rows)]


def test_good_work_is_accepted_beside_the_drafts(workdir, rows):
    assert "15 answers accepted" in collect(workdir, edited(rows, "ana"))
    assert in_dataset(workdir) == EDITS
    assert {row["author"] for row in crowd.stored(workdir, "post-edit").values()} == {"ana"}
    assert {source: row["text"] for source, row in crowd.stored(workdir, "draft").items()} == DRAFTS
    assert "Nothing to do" in translate(workdir, "tasks")


@pytest.mark.slow
def test_assemble_writes_the_post_edits_and_no_draft(workdir, rows, tmp_path):
    returned = crowd.save(tmp_path / "back.csv", edited(rows[:2], "ana") + copied(rows[5:], "bo"))
    how2("translate", "collect", returned, "-w", workdir.root)
    how2("assemble", "-w", workdir.root)
    lines = [path.read_text("utf-8") for path in workdir.dataset.glob("data/*/text.id.pt")]
    assert lines == ["egg_0 Então, encha a panela com água.\negg_1 Então, mergulhe o ovo com uma colher.\n"]


def test_a_worker_who_leaves_a_planted_word_loses_all_and_the_work_is_queued_again(workdir, rows):
    output = collect(workdir, edited(rows[:5], "ana") + edited(rows[5:10], "bo") + copied(rows[10:], "bo"))
    assert "Banned bo" in output
    assert list(in_dataset(workdir)) == list(DRAFTS)[:5]
    assert [list(row.values()) for row in crowd.load(workdir.translations / "pt" / "workers.csv")] == [
        ["ana", "5", "5", "1", "0", "no"],
        ["bo", "10", "0", "2", "1", "yes"],
    ]
    again = issue(workdir)
    assert [row["sentence"] for row in again] == list(DRAFTS)[5:]
    assert len(planted(again)) == 2
    collect(workdir, edited(again, "ana"))
    assert in_dataset(workdir) == EDITS


@pytest.mark.parametrize(("name", "respelt"), [("Bo", " bo "), ("0042", "42.0")])
def test_a_ban_reaches_back_and_forward_across_files(workdir, rows, name, respelt):
    collect(workdir, edited(rows[:5], name))
    assert "5 earlier answers withdrawn" in collect(workdir, copied(planted(rows)[1:2], respelt))
    assert "5 answers discarded" in collect(workdir, edited(rows[5:10], name))
    assert in_dataset(workdir) == {}


def test_a_second_opinion_waits_until_the_first_is_discarded(workdir, rows):
    collect(workdir, copied(clean(rows)[:1], "bo") + edited(clean(rows)[:1], "ana"))
    source = clean(rows)[0]["sentence"]
    assert in_dataset(workdir) == {source: DRAFTS[source]}
    collect(workdir, copied(planted(rows), "bo"))
    assert in_dataset(workdir) == {source: EDITS[source]}


def test_a_ban_is_lifted_by_deleting_the_answer_that_caused_it(workdir, rows):
    collect(workdir, edited(rows[:5], "bo") + copied(planted(rows)[1:2], "bo"))
    log = workdir.translations / "pt" / "answers.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-1]))
    collect(workdir, edited(rows[:5], "bo"))
    assert list(in_dataset(workdir)) == list(DRAFTS)[:5]


def test_no_rerun_changes_what_was_collected(workdir, rows, tmp_path):
    returned = edited(rows[:7], "ana") + copied(rows[10:], "bo")
    collect(workdir, returned)
    before = crowd.snapshot(workdir)
    assert "Nothing new" in collect(workdir, returned)
    assert crowd.snapshot(workdir) == before
    translate(workdir, "draft", "--from", tmp_path / "drafts.csv")
    issue(workdir)
    collect(workdir, [row | {"translation": "Outra coisa."} for row in returned])
    assert in_dataset(workdir) == dict(list(EDITS.items())[:7])


def test_text_corrected_in_the_store_stays_corrected(workdir, rows):
    collect(workdir, edited(rows, "ana"))
    path = workdir.translations / "pt.jsonl"
    path.write_bytes(path.read_bytes().replace("Então, lave".encode(), b"Limpe"))
    collect(workdir, edited(rows, "ana"))
    assert in_dataset(workdir)["Wash the wall."] == "Limpe a parede."


def test_an_interrupted_collection_is_completed_by_the_next(workdir, rows):
    path = workdir.translations / "pt.jsonl"
    only_drafts = path.read_bytes()
    collect(workdir, edited(rows, "ana"))
    path.write_bytes(only_drafts)
    collect(workdir, edited(rows, "ana"))
    assert in_dataset(workdir) == EDITS


@pytest.mark.parametrize("share_left", [None, 0, 0.51])
@pytest.mark.parametrize("command", [["assemble"], ["translate", "tasks"]])
def test_lost_translations_are_restored_from_the_answers(tmp_path, command, share_left):
    workdir = crowd.drafted_corpus(tmp_path, language="de")
    rows = issue(workdir)
    collect(workdir, copied(rows[:5], "bo") + edited(rows, "ana"))
    path = workdir.translations / "de.jsonl"
    whole = path.read_bytes()
    path.unlink()
    if share_left is not None:
        path.write_bytes(whole[: int(share_left * len(whole))])

    first, second = (CliRunner().invoke(main, [*command, "-w", str(workdir.root)]) for _ in range(2))

    assert first.exit_code == 0, first.output
    assert "Restored" in first.stderr and "Restored" not in second.stderr
    assert in_dataset(workdir, "de") == EDITS
    written = [
        line for path in workdir.dataset.glob("data/*/text.de") for line in path.read_text().splitlines()
    ]
    assert sorted(written) == (sorted(EDITS.values()) if command == ["assemble"] else [])


def test_a_line_that_was_edited_into_bad_json_is_kept_aside(workdir, rows):
    collect(workdir, edited(rows, "ana"))
    path = workdir.translations / "pt.jsonl"
    path.write_bytes(path.read_bytes().replace("Então, lave".encode(), b'"Limpe"'))
    assert "unreadable.txt" in translate(workdir, "tasks")
    assert '"Limpe"' in (workdir.translations / "pt/unreadable.txt").read_text()
    assert in_dataset(workdir) == EDITS


def test_an_old_csv_is_judged_by_its_own_key(workdir, rows, tmp_path):
    (tmp_path / "new.txt").write_text("".join(f"egg_{number} Frase refeita.\n" for number in range(5)))
    translate(workdir, "draft", "--from", tmp_path / "new.txt")
    issue(workdir)
    assert "Banned bo" in collect(workdir, copied(rows[:5], "bo"))


def test_resegmenting_neither_misplaces_nor_loses_a_post_edit(workdir, rows, tmp_path):
    first, second, *rest = crowd.LESSONS["egg"]
    crowd.corpus(tmp_path, {"egg": [f"{first} {second}", *rest], "other": ["Wash the wall."]})
    collect(workdir, edited(rows, "ana"))
    assert in_dataset(workdir) == {source: EDITS[source] for source in rest}
    crowd.corpus(tmp_path)
    assert in_dataset(workdir) == EDITS


@pytest.mark.parametrize(
    ("now", "translated"),
    [
        (["Cool it in the sink.", "Wait.", "Cool it in the sink."], [True, False, True]),
        (["Cool it", "in the sink."], [False, False]),
        (["Don't cool it in the sink."], [False]),
        (["Cool it in the sink?"], [False]),
    ],
)
def test_a_post_edit_serves_every_repeat_of_its_wording_and_no_other(
    workdir, rows, tmp_path, now, translated
):
    collect(workdir, edited(rows, "ana"))
    [video] = Catalog(crowd.corpus(tmp_path, {"egg": now}))
    assert ["pt" in each.translations for each in video.sentences] == translated


@pytest.mark.slow
def test_the_cap_of_5000_sentences_holds_across_files(tmp_path):
    lessons = {f"v{video}": {f"Step {video} {n}.": f"{video} {n}." for n in range(61)} for video in range(82)}
    workdir = crowd.drafted_corpus(tmp_path, lessons)
    rows = issue(workdir)
    collect(workdir, copied(rows[:4000], "ana"))
    assert "2 answers not used: the worker has reached 5,000" in collect(workdir, copied(rows[4000:], "ANA"))
    assert len(in_dataset(workdir)) == 5000
    assert [row["sentence"] for row in issue(workdir)] == [row["sentence"] for row in rows[5000:]]


@pytest.mark.parametrize(
    "saving",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "cp1252", "delimiter": ";"},
        {"encoding": "utf-16", "delimiter": "\t"},
        {"delimiter": ";", "title": "sep=;\r\n"},
        {"title": "Batch 1,,,,,\r\n,,,,,\r\n"},
    ],
)
def test_a_csv_is_read_as_spreadsheets_save_it(workdir, rows, saving):
    returned = [
        row | {"translation": row["translation"].replace(" ", "\n", 1)} for row in edited(rows, "ana")
    ]
    collect(workdir, returned[::-1], **saving)
    assert in_dataset(workdir) == EDITS


@pytest.mark.parametrize(
    ("prefix", "answer", "worker"),
    [
        ("Input.", "Answer.translation", "WorkerId"),
        ("INPUT:", "OUTPUT:translation", "ASSIGNMENT:worker_id"),
        ("", "post_edit", "_worker_id"),
    ],
)
def test_a_platforms_columns_count_before_the_empty_ones_it_was_sent(workdir, rows, prefix, answer, worker):
    sent = [{prefix + column: cell for column, cell in row.items()} for row in rows]
    collect(
        workdir, [row | {answer: edit, worker: "A1"} for row, edit in zip(sent, EDITS.values(), strict=True)]
    )
    assert in_dataset(workdir) == EDITS


def test_rows_without_an_answer_or_a_known_task_are_counted_and_stay_queued(workdir, rows):
    returned = edited(rows, "ana")
    returned[0]["translation"], returned[1]["translation"], returned[2]["task"] = " ", "#NAME?", "t123"
    output = collect(workdir, returned)
    assert "2 rows without a translation" in output
    assert "1 row of an unknown task" in output
    assert [row["sentence"] for row in issue(workdir)] == list(DRAFTS)[:3]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"worker": ""}, "no `worker`"),
        ({"worker": "4.51235E+11"}, "rounded a worker's id"),
        ({"translation": ""}, "`translation` column"),
        ({"task": "t0"}, "no task of this work folder"),
        ({"sentence": "Wash the wall."}, "another task's sentence"),
    ],
)
def test_a_damaged_file_is_refused_and_nothing_changes(workdir, rows, damage, message):
    before = crowd.snapshot(workdir)
    assert message in collect(workdir, [row | damage for row in edited(rows, "ana")], status=1)
    assert crowd.snapshot(workdir) == before


@pytest.mark.parametrize("encoding", ["mac_roman", "ascii", "cp850"])
def test_garbled_letters_are_refused(workdir, rows, encoding):
    assert "UTF-8" in collect(workdir, edited(rows, "ana"), encoding=encoding, status=1)
    assert in_dataset(workdir) == {}


@pytest.mark.parametrize("verdict", [{"AssignmentStatus": "Rejected"}, {"Reject": "Copied from a machine"}])
def test_work_that_was_rejected_on_mechanical_turk_is_withdrawn_until_it_is_approved(workdir, rows, verdict):
    columns = {"AssignmentStatus": "Submitted", "Approve": "", "Reject": ""}
    submitted = [row | columns for row in edited(rows[:2], "ana")]
    collect(workdir, submitted)
    assert "1 earlier answer withdrawn" in collect(workdir, [submitted[0] | verdict, submitted[1]])
    collect(workdir, submitted)
    assert list(in_dataset(workdir)) == list(DRAFTS)[1:2]
    collect(workdir, [submitted[0] | {"AssignmentStatus": "Approved"}])
    assert list(in_dataset(workdir)) == list(DRAFTS)[:2]
