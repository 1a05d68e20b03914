"""Take the tutorial's picture of a report, caught while a word is being spoken.

how2 run --sample -w sample && how2 report -w sample
python scripts/screenshot_report.py sample/report/index.html docs/report.png
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH = 1200
_HIDE_WORKDIR = """() => {
  const end = document.getElementById("keep-command").lastChild;
  end.textContent = end.textContent.replace(/ -w .*/, "");
}"""
# Stops the clip without telling the page, which leaves the word lit.
_FREEZE_IN_MID_SENTENCE = """() => {
  const words = [...document.querySelectorAll("#words button")];
  const halfway = words.findIndex((word) => word.matches(".spoken")) >= words.length / 2;
  if (halfway) document.getElementById("media").playbackRate = 0;
  return halfway;
}"""


def screenshot(report: Path) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900})
        page.goto(report.resolve().as_uri())
        page.fill("#filter-given", "3")
        page.click("#filter button")
        page.wait_for_selector("#list[aria-busy=false]")
        page.evaluate(_HIDE_WORKDIR)
        page.click("#detail summary")
        page.click("#play")
        page.wait_for_function(_FREEZE_IN_MID_SENTENCE)
        height = page.evaluate("document.querySelector('.keys + .note').offsetTop")
        return page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": height}, full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    arguments.picture.write_bytes(screenshot(arguments.report))


if __name__ == "__main__":
    main()
