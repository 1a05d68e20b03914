import shutil
from types import SimpleNamespace

import pytest

from how2.tools.verify.findings import examine
from how2.workdir.folder import Workdir
from tests.export.exports import export
from tests.runs import run_here
from tests.videos import copy_sample

GERMAN = """WEBVTT

00:01.575 --> 00:04.900
Heute zeige ich dir, wie man ein Ei kocht.

00:05.200 --> 00:08.900
Fülle einen kleinen Topf mit Wasser und bringe es zum Kochen.

00:09.300 --> 00:14.300
Lege das Ei mit einem Löffel ins Wasser, damit die Schale nicht bricht.

00:14.600 --> 00:16.500
Magst du ein weiches Eigelb?

00:16.700 --> 00:18.500
Dann koche es 6 Minuten lang.

00:18.700 --> 00:21.312
Kühle das Ei in kaltem Wasser, bevor du es schälst.
"""
CORRECTED = "Do you like a soft zucchini yolk?"


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A corpus of two videos with a speaker, a translation and a correction, and its two recipes."""
    root = tmp_path_factory.mktemp("published")
    videos, work = copy_sample(root / "videos", {"egg": "boil-an-egg", "wall": "paint-a-wall"}), root / "work"
    text = (videos / "egg.en.vtt").read_text().replace("Today", "<v Rosalind>Today").replace("n't", "n&#39;t")
    (videos / "egg.en.vtt").write_text(text)
    (videos / "egg.de.vtt").write_text(GERMAN, "utf-8")
    (root / "right.csv").write_text(f"id,text\negg_3,{CORRECTED}\n")
    (root / "splits.csv").write_text("video,split\negg,train\nwall,test\n")
    run_here(
        work,
        fetch={"sources": [str(videos)], "translations": "de"},
        segment={"corrections": [str(root / "right.csv")], "min_pair_confidence": 0.1},
        align={"min_score": 0.1},
        cut={"video": False},
        visual={"enabled": False},
        assemble={"splits": str(root / "splits.csv"), "vocabulary": 60},
    )
    said = export("recipe", Workdir(work), "--out", root / "recipe").stderr
    export("recipe", Workdir(work), "--out", root / "whole", "--own-text")
    return SimpleNamespace(videos=videos, work=work, recipe=root / "recipe", whole=root / "whole", said=said)


@pytest.fixture
def copy(published, tmp_path):
    return shutil.copytree(published.videos, tmp_path / "copy")


@pytest.fixture
def rebuild(published, tmp_path):
    def rebuild(copy, recipe=published.whole):
        run_here(tmp_path / "work", fetch={"recipe": str(recipe), "copies": [str(copy)], "offline": True})
        return tmp_path / "work"

    return rebuild


def verify(work):
    return examine(Workdir(work), work / "account")
