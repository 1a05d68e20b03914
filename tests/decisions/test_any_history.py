"""After any history of changes, the dataset is that of a first run with the same decisions.

At any point of it, changing a setting and changing it back computes nothing again.
"""

import shutil
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.commands import rows
from tests.recognition.sounds import THIRD, recording, speech
from tests.runs import run_here
from tests.settings import OTHER_VALUES, change_and_undo
from tests.videos import contents, vtt

# Two have one stem. The last never goes away, so that there always is a dataset.
VIDEOS = ["one/talk", "two/talk", "two/#1_tip", "steady/base"]
THINGS = ["rope", "kettle", "ladder", "pencil", "basket", "mirror", "candle", "hammer", "bottle", "pillow"]
videos = st.sampled_from(VIDEOS[:-1])
positions = st.integers(0, 9)


def dataset(work):
    return {name: each for name, each in contents(work).items() if name.startswith("dataset")}


class Project(RuleBasedStateMachine):
    """Every sentence is about a thing and a number of its own, by which the test knows it in any split."""

    def __init__(self, base, untried):
        super().__init__()
        self.root = Path(mkdtemp(dir=base))
        self.work, self.source = self.root / "work", self.root / "videos"
        self.count, self.away, self.limit = 0, set(), None
        self.lines = {video: [self.new_line() for _ in range(3)] for video in VIDEOS}
        # The excluded lines, and the corrected ones with their right texts.
        self.excluded, self.corrected = set(), {}
        self.ids, self.lists, self.untried = {}, 0, untried
        # One recording gives the later stages work too.
        (self.root / "sound").mkdir()
        recording(self.root / "sound", speech(THIRD), name="said").with_suffix(".vtt").write_text(
            vtt(THIRD[0])
        )
        self.sources = [str(self.source), str(self.root / "sound")]

    def new_line(self):
        self.count += 1
        thing = f"{THINGS[self.count % len(THINGS)]} {self.count}"
        return f"Now pick up the {thing}, and put that {thing} on the table."

    def write(self, source):
        shutil.rmtree(source, ignore_errors=True)
        for video in self.lines.keys() - self.away:
            (source / video).parent.mkdir(parents=True, exist_ok=True)
            (source / f"{video}.en.vtt").write_text(vtt(*self.lines[video]))

    def update(self, **sections):
        self.write(self.source)
        segment = {"max_words": self.limit} | sections.pop("segment", {})
        run_here(self.work, segment=segment, **sections)

    def new_list(self, text):
        self.lists += 1
        (self.root / f"{self.lists}.txt").write_text(text)
        return [str(self.root / f"{self.lists}.txt")]

    def ids_of(self, work, line):
        return [row["id"] for row in rows(work, "sentences") if (row["written"] or row["text"]) in line]

    @initialize()
    def first_run(self):
        self.update(fetch={"sources": self.sources})

    @rule(video=videos, position=positions)
    def add_a_sentence(self, video, position):
        self.lines[video].insert(position, self.new_line())
        self.update()

    @rule(video=videos, position=positions)
    def remove_a_sentence(self, video, position):
        if len(self.lines[video]) > 1:
            del self.lines[video][position % len(self.lines[video])]
            self.update()

    @rule(gone=st.sets(videos))
    def take_away_and_bring_back(self, gone):
        self.away = gone
        self.update()

    @rule(limit=st.sampled_from([None, 8]))
    def change_the_limit(self, limit):
        self.limit = limit
        self.update()

    @rule(video=videos, position=positions)
    def exclude(self, video, position):
        line = self.lines[video][position % len(self.lines[video])]
        if video not in self.away:
            self.excluded.add(line)
            self.update(assemble={"exclude": self.new_list(" ".join(self.ids_of(self.work, line)))})

    @rule(video=videos, position=positions)
    def correct(self, video, position):
        line = self.lines[video][position % len(self.lines[video])]
        if video not in self.away:
            self.corrected[line] = line.replace("table", "floor")
            self.update(segment={"corrections": self.new_list(self.correction(self.work, line))})

    @rule(name=st.sampled_from(list(OTHER_VALUES)))
    def change_a_setting_and_undo_it(self, name):
        change_and_undo(self.work, name)
        self.untried.discard(name)

    @rule()
    def delete_the_lists(self):
        for path in self.root.glob("*.txt"):
            path.unlink()
        self.update()

    def correction(self, work, line):
        last = self.ids_of(work, line)[-1]
        [row] = (row for row in rows(work, "sentences") if row["id"] == last)
        return f"{last}\t{row['text'].replace('table', 'floor')}\n"

    @invariant()
    def ids_never_change(self):
        for row in rows(self.work, "videos"):
            assert self.ids.setdefault(row["subtitles"], row["id"]) == row["id"]

    def teardown(self):
        if not self.ids:
            return
        for name in sorted(self.untried)[:4]:
            self.change_a_setting_and_undo_it(name)
        fresh = self.root / "fresh"
        # Ids and splits are decisions too.
        (fresh / "state").mkdir(parents=True)
        for name in ("how2.json", "state/register.json", "state/assignments.json"):
            shutil.copy(self.work / name, fresh / name)
        run_here(fresh, fetch={"sources": self.sources}, segment={"max_words": self.limit})
        present = [line for video in self.lines.keys() - self.away for line in self.lines[video]]
        ids = [name for line in self.excluded.intersection(present) for name in self.ids_of(fresh, line)]
        table = "".join(self.correction(fresh, line) for line in self.corrected.keys() & present)
        texts = run_here(
            fresh,
            segment={"corrections": self.new_list(table)},
            assemble={"exclude": self.new_list("\n".join(ids))},
        )
        assert dataset(self.work) == dataset(fresh)
        wanted = [self.corrected.get(line, line) for line in present if line not in self.excluded]
        wanted.append(THIRD[0])
        assert sorted(" ".join(texts).split()) == sorted(" ".join(wanted).split())


@pytest.mark.slow
def test_the_dataset_equals_a_fresh_runs(tmp_path):
    untried = set(OTHER_VALUES)
    run_state_machine_as_test(
        lambda: Project(tmp_path, untried), settings=settings(max_examples=12, stateful_step_count=12)
    )
    assert not untried
