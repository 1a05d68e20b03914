"""The manual says what the code does: its commands run, its output is real and its reference is current.

On the pages that are run, a line of an `sh` block or a `python` block with a comment "# Needs ..." is only
parsed. A block after "as `NAME`:" is saved as that file. A `text` block straight after one that is run is
its output, in which any number may differ and "..." stands for anything.
"""

import io
import re
import shlex
import shutil
import subprocess
from contextlib import chdir, redirect_stdout
from pathlib import Path

import click
import msgspec
import pytest

from how2.cli import main
from how2.cli.stages import StageCommand
from how2.pipeline import config
from scripts import write_reference
from tests.corpus.conftest import command
from tests.test_sample import SAMPLE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
NOT_RUN = "# Needs "


def follow(page, folder):
    """Do in `folder` what a page says, and return the names that its Python has defined."""
    names, said = {}, ""
    with chdir(folder):
        parts = BLOCK.split((ROOT / "docs" / page).read_text("utf-8"))
        for before, kind, code in zip(parts[:-1:3], parts[1::3], parts[2::3], strict=True):
            if saved := re.search(r"as\s`(\S+)`:\s*$", before):
                Path(saved[1]).write_text(code, "utf-8")
            elif kind == "sh":
                said = "".join(type_in(line) for line in code.splitlines() if NOT_RUN not in line)
            elif kind == "python":
                program = compile(code, page, "exec")
                with redirect_stdout(io.StringIO()) as printed:
                    exec("" if NOT_RUN in code else program, names)
                said = printed.getvalue()
            elif kind == "text" and not before.strip():
                assert re.match(as_pattern(code), said, re.DOTALL), f"{page} shows\n{code}\nfor\n{said}"
    return names


def type_in(line):
    """Run one line and return its output. how2 works in this process, which is many times quicker."""
    program, *arguments = shlex.split(line, comments=True)
    if program != "how2":
        return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout
    is_stage = isinstance(main.get_command(click.Context(main), arguments[0]), StageCommand)
    return command(*arguments, *["--debug"] * is_stage).output


def as_pattern(shown):
    """Return a pattern for output that has these lines in this order."""
    anything = {r"(?:\\\.){3}": ".*?", r"\d+": r"\\d+", r"(?:\\ )+": r" +"}
    lines = [re.escape(line.strip()) for line in shown.splitlines() if line.strip()]
    for written, meant in anything.items():
        lines = [re.sub(written, meant, line) for line in lines]
    return "".join(f"(?>.*?{line})" for line in lines)


@pytest.mark.slow
def test_the_tutorial_trains_a_model_and_each_guide_goes_on_from_it(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    # One test, so that parallel workers do not each build the corpus.
    folder = tmp_path / "clone"
    shutil.copytree(SAMPLE, folder / "how2/sample")
    losses = follow("tutorial.md", folder)["losses"]
    assert losses[-1] < losses[0] / 5
    finished = shutil.copytree(folder, tmp_path / "finished", symlinks=True)
    for guide in ("recognition-and-translation", "speech-synthesis", "phonetics", "video-and-lips"):
        follow(f"{guide}.md", folder)
        shutil.rmtree(folder)
        shutil.copytree(finished, folder, symlinks=True)


@pytest.mark.slow
def test_the_guide_rebuilds_how2s_val_split(shared, tmp_path):
    (tmp_path / "how2-dataset").symlink_to(shared / "data/how2-release")
    (tmp_path / "colleagues-copy").symlink_to(shared / "data/how2-copy")
    follow("rebuilding-how2.md", tmp_path)
    assert (tmp_path / "how2-300h/account/missing.csv").exists()


def parse(command, words):
    """Raise click's error if a command lacks one of these subcommands, flags or choices."""
    context = click.Context(command)
    if isinstance(command, click.Group):
        _, found, rest = command.resolve_command(context, words)
        return parse(found, rest)
    values, left_over, _ = command.make_parser(context).parse_args(words)
    assert not left_over
    for each in command.get_params(context):
        if isinstance(each.type, click.Choice) and isinstance(values.get(each.name), str):
            each.type.convert(values[each.name], each, context)
    return None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_links_of_every_page_are_right(page):
    text = page.read_text("utf-8")
    for kind, code in BLOCK.findall(text):
        for line in (
            re.findall(r"^(?:\$ )?how2 (.*)", code, re.MULTILINE) if kind in ("sh", "console") else ()
        ):
            parse(main, shlex.split(line, comments=True))
    for file, anchor in re.findall(r"\]\(([^:#)]*)(?:#([^)]+))?\)", text):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_leads_to_every_page_and_the_code_cites_none_that_is_gone():
    pages = {page.name for page in PAGES[2:]}
    assert set(re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text("utf-8"))) == pages
    sources = [*ROOT.glob("how2/**/*.py"), *ROOT.glob("how2/**/*.js"), *ROOT.glob("scripts/*.py")]
    cited = {name for each in sources for name in re.findall(r"docs/([\w-]+\.md)", each.read_text("utf-8"))}
    assert cited and cited <= pages


def test_the_reference_is_current():
    for path, text in write_reference.pages().items():
        assert path.read_text("utf-8") == text, "Run `python -m scripts.write_reference`."


def test_the_reference_has_every_setting():
    def names(values):
        for key, value in values.items():
            is_section = isinstance(value, dict) and value
            yield from (f"{key}.{name}" for name in names(value)) if is_section else [key]

    section = (ROOT / "docs/reference.md").read_text("utf-8").split("\n## Settings\n")[1].split("\n## ")[0]
    listed = re.findall(r"^\| `([\w.]+)` \|", section, re.MULTILINE)
    assert listed == list(names(msgspec.to_builtins(config.build({}))))
