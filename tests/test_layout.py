"""The rules of docs/development.md that a program can check."""

import ast
import re
from collections import Counter
from pathlib import Path

import how2
from how2.common.reasons import REASONS
from how2.processing.sources.online import refusals

PACKAGE = Path(how2.__file__).parent
# A module may import from its own entry, and from those on later lines.
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"tools"},
    {"api"},
    {"pipeline"},
    {"stages"},
    {"example"},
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


def test_sources_import_no_aligner_recogniser_or_splitter():
    later = re.compile(r"how2\.processing\.(alignment|audio_matching|recognition|text\.sentences)\.")
    sources = [path for path in SOURCES if path.parts[:2] == ("processing", "sources")]
    assert sources and [path for path in sources if any(map(later.match, imported(SOURCES[path])))] == []


def test_no_class_name_has_two_meanings():
    names = Counter(
        name for source in SOURCES.values() for name in re.findall(r"^class (\w+)", source, re.MULTILINE)
    )
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_the_runner_and_the_pipeline_name_no_stage():
    named = re.compile(
        r'["`.](fetch|transcribe|alignments|visual|assemble)\b|import .*\b(Fetch|Transcribe|Assemble)\b'
    )
    generic = [path for path in SOURCES if len(path.parts) == 2 and path.parts[0] in ("runner", "pipeline")]
    assert generic and [path for path in generic if named.search(SOURCES[path])] == []


def test_every_reason_that_the_code_gives_is_declared():
    pattern = r'(?:Unusable|Flag)\(\s*"(\w+)"'
    given = {reason for source in SOURCES.values() for reason in re.findall(pattern, source)}
    given |= {reason for _, _, reason, _ in refusals._KNOWN}
    assert len(given) > 30 and given - REASONS.keys() == set()
