"""Rewrite the table of docs/reasons.md from the reasons that the code declares."""

from pathlib import Path

from how2.common.reasons import REASONS

HEADER = "| Reason | Meaning | What to do |\n| --- | --- | --- |\n"

page = Path(__file__).parents[1] / "docs" / "reasons.md"
rows = [f"| `{name}` | {each.explanation} | {each.remedy} |\n" for name, each in REASONS.items()]
page.write_text(page.read_text("utf-8").partition(HEADER)[0] + HEADER + "".join(rows), "utf-8")
