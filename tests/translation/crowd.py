"""A small corpus with Portuguese drafts, and a crowd that edits them."""

import csv
import json

from click.testing import CliRunner

from how2.cli import main
from how2.workdir.catalog import Catalog
from how2.workdir.folder import Workdir
from tests.corpora import Talk, build_corpus

LESSONS = {
    "egg": {
        "Fill the pot with water.": "Encha a panela com água.",
        "Lower the egg with a spoon.": "Mergulhe o ovo com uma colher.",
        "Cook it for six minutes.": "Cozinhe por seis minutos.",
        "Cool it in the sink.": "Esfrie-o na pia gelada.",
        "Peel off the shell.": "Retire a casca.",
    },
    "tire": {
        "Take the wheel off the bicycle.": "Tire a roda da bicicleta.",
        "Pull out the tube.": "Puxe a câmara de ar.",
        "Listen for the hole.": "Procure o furo pelo ruído.",
        "Press the patch down.": "Pressione o remendo.",
        "Pump up the tire.": "Calibre o pneu.",
    },
    "wall": {
        "Wash the wall.": "Lave a parede.",
        "Cover the floor with a sheet.": "Cubra o chão com um lençol.",
        "Paint the corners with a brush.": "Pinte os cantos com um pincel.",
        "Spread the paint.": "Espalhe a tinta.",
        "Add another coat.": "Aplique outra demão.",
    },
}
DRAFTS = {source: draft for lesson in LESSONS.values() for source, draft in lesson.items()}


def translate(workdir, *args, status=0):
    """Run `how2 translate` and return all that it printed."""
    arguments = ["translate", *map(str, args), "-w", str(workdir.root)]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def corpus(folder, lessons=LESSONS, **options):
    return build_corpus(
        folder / "work", [Talk(name, list(each)) for name, each in lessons.items()], **options
    )


def drafted_corpus(folder, lessons=LESSONS, language="pt", **options):
    workdir = corpus(folder, lessons, **options)
    rows = [{"sentence": source, "draft": text} for each in lessons.values() for source, text in each.items()]
    translate(workdir, "draft", "--to", language, "--from", save(folder / "drafts.csv", rows))
    return workdir


def issue(workdir, *options):
    path = workdir.root.parent / "tasks.csv"
    translate(workdir, "tasks", "--out", path, *options)
    return load(path)


def edited(rows, worker):
    """The work of someone who reads every draft."""
    return [row | {"translation": edit_of(row["sentence"]), "worker": worker} for row in rows]


def copied(rows, worker):
    return [row | {"translation": row["draft"], "worker": worker} for row in rows]


def edit_of(source):
    return f"Então, {DRAFTS[source].lower()}"


def collect(workdir, rows, status=0, **saving):
    return translate(
        workdir, "collect", save(workdir.root.parent / "back.csv", rows, **saving), status=status
    )


def load(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, encoding="utf-8", delimiter=",", title=""):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        file.write(title)
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def stored(workdir, kind, language="pt"):
    lines = (workdir.translations / f"{language}.jsonl").read_bytes().splitlines()
    return {row["source"]: row for row in map(json.loads, lines) if row["kind"] == kind}


def in_dataset(workdir, language="pt"):
    """The translations as `assemble` finds them."""
    entries = (entry for video in Catalog(Workdir(workdir.root)) for entry in video.sentences)
    return {
        each.sentence.text: each.translations[language] for each in entries if language in each.translations
    }


def snapshot(workdir):
    return {path: path.read_bytes() for path in workdir.translations.rglob("*") if path.is_file()}
