"""`how2 merge` joins work folders without computing, and refuses by name what cannot be mixed."""

import shutil

import pytest

from how2 import Corpus, How2Error
from how2.common.tables import read_rows, write_table
from how2.processing.translation import fallback
from how2.runner.ledger import Ledger
from how2.tools.merge import merging
from how2.workdir.folder import Workdir
from tests.corpus.conftest import CORRECTED, POST_EDITED, QUICK, build, command, post_edit
from tests.corpus.test_remove import traces
from tests.formats.test_formats import unpack
from tests.runs import run_here, said_here, worked_on
from tests.speakers.conftest import tones  # noqa: F401
from tests.videos import SAMPLE, contents, copy_sample, write_times

LOW = {"min_score": 0.1}


def table(*works):
    """Each sentence's split, text, translations and the sum of its sound and features."""
    return {
        each.id: (name, each.text, each.translations, each.audio().sum(), each.features().sum())
        for work in works
        for name, split in Corpus(work).items()
        for each in split
    }


def splits(work):
    return {each.video_id: name for name, split in Corpus(work).items() for each in split}


def merge(*arguments, status=0):
    *others, target = arguments
    said = command("merge", *others, "-w", target, status=status).stderr
    assert target.exists() == (status == 0)
    return said


@pytest.fixture(scope="module")
def merged(two, tmp_path_factory):
    before = [write_times(two.first), write_times(two.second)]
    said = merge(two.first, two.second, work := tmp_path_factory.mktemp("merged") / "work")
    assert [write_times(two.first), write_times(two.second)] == before
    return work, said


def test_results_splits_and_peoples_work_come_along_and_nothing_is_computed(two, merged):
    work, said = merged
    assert worked_on(said) == {"fetch": 4}
    assert table(work) == table(two.first, two.second)
    test = Corpus(work)["test"]
    assert test["boil-an-egg_3"].text == CORRECTED and test[0].translations == {"pt": POST_EDITED}
    assert "boil-an-egg_1" not in table(work)
    assert "Nothing to do" in said_here(work)
    command("verify", "-w", work)


def test_the_merged_folder_lives_on(two, merged, tmp_path):
    work, before = shutil.copytree(merged[0], tmp_path / "work"), splits(merged[0])
    more = copy_sample(tmp_path / "more", ["fix-a-flat-tire"])
    said = said_here(work, fetch={"sources": [str(two.root / "a/videos"), str(more)]})
    assert worked_on(said)["align"] == 1 and splits(work) == before | {"fix-a-flat-tire": "train"}
    # The ties came along, so the exclusion and the correction follow their speech to new numbers.
    texts = " ".join(run_here(work, segment={"max_words": 8}))
    excluded = Workdir(two.first).sentences.of("boil-an-egg")[1].text
    assert CORRECTED in texts and " ".join(excluded.split()[:4]) not in texts
    command("remove", "grow-tomatoes", "-w", work, "-y")
    assert worked_on(said_here(work)) == {} and "grow-tomatoes" not in splits(work)


def test_a_video_in_both_is_taken_once_and_stays_out_of_train(two, tmp_path):
    other = build(
        tmp_path, {"egg": "train", "wall": "val"}, {"egg": "boil-an-egg", "wall": "paint-a-wall"}, align=LOW
    )
    post_edit(other, "egg", "Outro texto.")
    run_here(other)
    said = merge(two.first, other, work := tmp_path / "new")
    assert splits(work) == {"boil-an-egg": "test", "wall": "val"} and "align" not in worked_on(said)
    # The first folder's exclusion and post-edit are of the copy that was not taken.
    assert "wall_2" not in table(work) and table(work)["wall_0"][2] == {"pt": "Pinte a parede."}
    assert table(work)["boil-an-egg_0"][2] == {"pt": POST_EDITED} and "earlier post-edit" in said


def test_clashing_ids_are_refused_by_name_or_renamed_with_peoples_work(two, tmp_path):
    (tmp_path / "bad.txt").write_text("Paint-A-Wall_0\n")
    names, exclude = {"Paint-A-Wall": "tune-a-guitar"}, {"exclude": [str(tmp_path / "bad.txt")]}
    other = build(tmp_path, {"Paint-A-Wall": "val"}, names, align=LOW, assemble=exclude)
    said = merge(two.first, other, work := tmp_path / "new", status=1)
    assert f"Paint-A-Wall in {other}" in said and "--rename" in said
    assert worked_on(merge(two.first, other, "--rename", work))["align"] == 1
    assert [each.text for each in Corpus(work)["val"]] == [each.text for each in Corpus(other)["val"]]
    assert len(splits(work)) == 3 and all(table(work)[name] == row for name, row in table(two.first).items())


def test_a_reupload_across_splits_is_refused_by_name(two, tmp_path):
    videos = copy_sample(tmp_path / "videos", {"again": "boil-an-egg"})
    with (videos / "again.mp4").open("ab") as file:
        file.write(b"\0\0\0\x08free")
    run_here(
        tmp_path / "work",
        fetch={"sources": [str(videos)]},
        align=LOW,
        cut={"video": False},
        visual={"enabled": False},
    )
    said = merge(two.first, tmp_path / "work", work := tmp_path / "new", status=1)
    assert "again in train" in said and "boil-an-egg in test" in said
    merge(two.first, tmp_path / "work", "--allow-leaks", work)
    assert splits(work)["boil-an-egg"] == "test"


def test_what_cannot_be_mixed_is_refused_by_name(two, work, tmp_path):
    new = tmp_path / "new"
    run_here(work, align={"min_score": 0.2}, assemble={"keep": "duration > 1"})
    said = merge(work, two.second, new, status=1)
    assert f"align.min_score is 0.2 in {work} and 0.1 in" in said and "assemble.keep" in said
    run_here(work, forget=("keep",), align=LOW)
    ledger = Ledger(Workdir(work), "speech", Workdir(work).speech)
    for video_id, entry in list(ledger.entries.items()):
        entry.version -= 1
        ledger.record(video_id, entry, ledger.rows(video_id))
    ledger.commit(list(ledger.entries))
    assert f"--renew -w {work}" in merge(work, two.second, new, status=1)
    assert "not a how2 work folder" in merge(two.root, two.second, new, status=1)
    assert "leaves untouched" in merge(work, two.second, work / "inner", status=1)
    before = contents(work)
    assert "is not empty" in command("merge", two.second, "-w", work, status=1).stderr
    assert contents(work) == before


def test_a_removed_video_does_not_come_back_from_another_folder(two, work, tmp_path):
    command("remove", "boil-an-egg", "-w", work, "-y")
    merge(two.first, work, new := tmp_path / "new")
    run_here(new, fetch={"sources": [str(two.root / "a/videos")]})
    assert splits(new) == {"paint-a-wall": "train"}


def test_a_rebuilt_recipe_merges_with_other_videos_and_needs_its_folder_no_more(two, tmp_path):
    command("export", "recipe", "-w", two.first, "--own-text", "--out", tmp_path / "recipe")
    sources = {"recipe": str(tmp_path / "recipe"), "copies": [str(two.root / "a/videos")], "offline": True}
    run_here(rebuilt := tmp_path / "rebuilt", fetch=sources, align=LOW, visual={"enabled": False})
    expected = table(rebuilt, two.second)
    said = merge(rebuilt, two.second, work := tmp_path / "new")
    assert worked_on(said) == {"fetch": 4}
    shutil.rmtree(rebuilt)
    assert table(work) == expected and "Nothing to do" in said_here(work)
    command("verify", "-w", work)


def test_a_folder_with_work_left_is_refused(two, work, tmp_path):
    command("segment", "-w", work, "--max-words", "8")
    assert f"Run `how2 run -w {work}` first" in merge(work, two.second, tmp_path / "new", status=1)


def test_a_reupload_of_a_recipes_test_video_is_refused(two, tmp_path):
    command("export", "recipe", "-w", two.first, "--own-text", "--out", tmp_path / "recipe")
    (text_only := tmp_path / "texts").mkdir()
    shutil.copy(two.root / "a/videos/boil-an-egg.en.vtt", text_only / "again.en.vtt")
    sources = {"recipe": str(tmp_path / "recipe"), "copies": [str(two.root / "a/videos")], "offline": True}
    run_here(tmp_path / "rebuilt", fetch=sources, visual={"enabled": False})
    run_here(tmp_path / "own", fetch={"sources": [str(text_only)]})
    said = merge(tmp_path / "rebuilt", tmp_path / "own", tmp_path / "new", status=1)
    assert "again in train" in said and "boil-an-egg in test" in said


@pytest.mark.parametrize("kind", ["own", "rebuilt", "official"])
def test_a_folder_of_the_last_release_is_merged_and_left_as_it_is(kind, tmp_path):
    old = unpack("1-c4d3f9b", tmp_path) / kind
    before = write_times(old)
    said = merge(old, work := tmp_path / "new")
    assert write_times(old) == before and set(worked_on(said)) == {"fetch"}
    expected = {
        each.id: (name, each.text, each.translations) for name in Corpus(old) for each in Corpus(old)[name]
    }
    shutil.rmtree(old / "fetched", ignore_errors=True)
    assert {
        each.id: (name, each.text, each.translations) for name in Corpus(work) for each in Corpus(work)[name]
    } == expected
    assert worked_on(said_here(work)) == {}


def test_a_merge_of_a_merge_keeps_all_and_is_writable_though_its_folder_is_not(two, merged, tmp_path):
    first = shutil.copytree(merged[0], tmp_path / "first")
    write_table(first / "topics/names.csv", ("topic", "name", "words"), [("", "Cooking", "egg water")])
    (first / "clips/boil-an-egg").chmod(0o555)
    said = merge(first, two.second, work := tmp_path / "new")
    (first / "clips/boil-an-egg").chmod(0o755)
    shutil.rmtree(first)
    assert worked_on(said) == {"fetch": 4} and table(work) == table(merged[0])
    assert (work / "clips/boil-an-egg").stat().st_mode & 0o200
    assert read_rows(work / "topics/names.csv")[1] == ["", "Cooking", "egg water"]


def test_a_test_video_that_is_excluded_for_now_keeps_its_split(two, work, tmp_path):
    (tmp_path / "away.txt").write_text("boil-an-egg\n")
    run_here(work, assemble={"exclude": [str(tmp_path / "away.txt")]})
    merge(work, two.second, new := tmp_path / "new")
    assert "boil-an-egg" not in splits(new)
    run_here(new, forget=("merged/2-away.txt",))
    assert splits(new)["boil-an-egg"] == "test"


def test_a_merge_that_is_stopped_leaves_its_folder_as_it_was(two, tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "run", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
    merge(two.first, two.second, tmp_path / "new", status=130)
    monkeypatch.chdir(tmp_path)
    command("merge", two.first, two.second, "-w", ".", status=130)
    assert list(tmp_path.iterdir()) == []


def test_pairs_that_were_made_without_the_model_are_not_made_again(tmp_path, monkeypatch):
    def refuse(model):
        raise How2Error("There is no network.")

    monkeypatch.setattr(fallback, "fetch_encoder", refuse)
    for name in ("boil-an-egg", "paint-a-wall"):
        (videos := tmp_path / f"{name}-videos").mkdir()
        for code in ("en", "pt"):
            shutil.copy(SAMPLE / f"{name}.en.vtt", videos / f"{name}.{code}.vtt")
        run_here(tmp_path / name, fetch={"sources": [str(videos)], "translations": "pt"})
    folders = tmp_path / "boil-an-egg", tmp_path / "paint-a-wall"
    assert worked_on(merge(*folders, work := tmp_path / "new")) == {"fetch": 2} and fallback.lacks_model(
        Workdir(work)
    )


@pytest.mark.slow
def test_two_rebuilt_recipes_merge_unless_their_ids_clash(tmp_path):
    rebuilt, official, work = (
        unpack("1-c4d3f9b", tmp_path) / "rebuilt",
        tmp_path / "official",
        tmp_path / "new",
    )
    assert "A recipe's ids cannot change" in merge(rebuilt, official, work, status=1)
    command("remove", "knots", "egg", "-w", rebuilt, "-y")
    said = merge(rebuilt, official, work)
    assert set(worked_on(said)) == {"fetch"} and splits(rebuilt).items() <= splits(work).items()
    assert splits(work)["knotsInRope"] == splits(official)["knotsInRope"]


@pytest.mark.slow
@pytest.mark.usefixtures("tones")
def test_downloads_voices_measures_and_a_sample_rate_come_along(site, tmp_path):
    def columns(*works):
        return {
            each.id: each.columns | {"speaker": bool(each.speaker)}
            for work in works
            for each in Corpus(work)["train"]
        }

    sections = QUICK | {name: {"enabled": True} for name in ("diarize", "quality")}
    sections["cut"] = {"sample_rate": 22_050, "video": False}
    first, second, work = (tmp_path / name for name in ("first", "second", "new"))
    site.how2("fetch", site.video("boil-an-egg"), "-w", first)
    run_here(first, **sections)
    run_here(second, fetch={"sources": [str(copy_sample(tmp_path / "own", ["paint-a-wall"]))]}, **sections)
    before, expected = (write_times(first), write_times(second), len(site.log)), columns(first, second)
    assert worked_on(merge(first, second, work)) == {"fetch": 2}
    assert (write_times(first), write_times(second), len(site.log)) == before
    shutil.rmtree(first)
    assert columns(work) == expected and all(each["speaker"] and each["dnsmos"] for each in expected.values())
    assert Corpus(work)["train"][0].sample_rate == 22_050 and "Nothing to do" in said_here(work)
    command("remove", "boil-an-egg", "-w", work, "-y")
    assert traces(work) == [] and worked_on(said_here(work)) == {}
