"""The rules of docs/development.md that a program can check."""

import ast
import re
from pathlib import Path

import how2
from how2.common.reasons import REASONS
from how2.processing.sources.online import refusals

PACKAGE = Path(how2.__file__).parent
DOCS = Path(__file__).parents[1] / "docs"
# A module may import from its own entry, and from those on later lines.
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"tools"},
    {"pipeline"},
    {"stages"},
    {"api"},
    {"runner", "processing"},
    {"workdir"},
    {"common", "records"},
]
SOURCES = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    depth = {entry: number for number, layer in enumerate(LAYERS) for entry in layer}
    wrong = []
    for path, source in SOURCES.items():
        own = path.parts[0].removesuffix(".py")
        for top, *inner in (name.split(".") for name in imported(source)):
            upwards = top == "how2" and inner[0] != own and depth[inner[0]] <= depth[own]
            if upwards or (top == "click" and own != "cli"):
                wrong.append(f"{path} imports {'.'.join([top, *inner])}")
    assert not wrong


def test_every_reason_that_the_code_gives_is_declared():
    pattern = r'(?:Unusable|Flag)\(\s*"(\w+)"'
    given = {reason for source in SOURCES.values() for reason in re.findall(pattern, source)}
    given |= {reason for _, _, reason, _ in refusals._KNOWN}
    assert len(given) > 30 and given - REASONS.keys() == set()


def test_the_docs_list_every_reason_in_its_own_words():
    rows = [f"| `{name}` | {each.explanation} | {each.remedy} |" for name, each in REASONS.items()]
    page = (DOCS / "reasons.md").read_text("utf-8")
    assert re.findall(r"^\| `.*", page, re.MULTILINE) == rows, "Run scripts/write_reasons.py."


def test_every_link_in_the_docs_leads_to_a_file():
    links = [
        page.parent / target
        for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]
        for target in re.findall(r"\]\(([^:#)]+)[#)]", page.read_text("utf-8"))
    ]
    assert links and not [link for link in links if not link.exists()]
