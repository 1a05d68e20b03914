"""The commands, in order, and the stages that each one runs."""

from typing import Any

from how2.runner.stage import Stage
from how2.stages.align import Align
from how2.stages.cut import Cut
from how2.stages.fetch import Fetch
from how2.stages.segment import Segment
from how2.stages.speech import Speech
from how2.stages.text import Text
from how2.stages.visual import Visual

STAGES: tuple[type[Stage[Any]], ...] = (Fetch, Segment, Align, Cut, Speech, Visual, Text)
COMMANDS = ("fetch", "segment", "align", "cut", "extract-features", "assemble")


def stages_of(command: str) -> list[type[Stage[Any]]]:
    return [stage for stage in STAGES if stage.command == command]
