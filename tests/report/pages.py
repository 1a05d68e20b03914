"""Writing a report, and using it in a browser as a person would."""

from pathlib import Path

from click.testing import CliRunner

from how2.cli import main

# Notes each word as it lights up, with the file that is playing and the time in it.
_WATCH_WORDS = """() => {
  window.lit = [];
  const media = document.getElementById("media");
  new MutationObserver((changes) => {
    for (const { target } of changes) {
      if (target.matches(".spoken")) lit.push([target.textContent, media.currentTime, media.currentSrc]);
    }
  }).observe(document.getElementById("words"), { subtree: true, attributeFilter: ["class"] });
}"""
_READ_ROWS = """(name) => [...document.querySelectorAll(`#${name} :is(tbody, tfoot) tr`)].map(
  (row) => [...row.cells].map((cell) => (cell.querySelector("summary") ?? cell).textContent)
)"""


def run_report(root, *options, status=0):
    result = CliRunner().invoke(main, ["report", "-w", *map(str, [root, *options])], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def write_report(root, *options):
    return Path(run_report(root, *options).stdout.strip())


def open_report(page, address):
    """Open a report by its path or its URL."""
    page.goto(address.as_uri() if isinstance(address, Path) else address)
    report = Report(page)
    report.settle()
    return report


class Report:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_function("!document.querySelector('[aria-busy=true]')")

    def text(self, selector):
        return self.page.evaluate("(selector) => document.querySelector(selector).innerText", selector)

    def texts(self, selector):
        read = "(selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent)"
        return self.page.evaluate(read, selector)

    def tap(self, selector):
        self.page.click(selector)
        self.settle()
        return self.listed()

    def choose(self, selector, value):
        self.page.evaluate("(selector) => document.querySelector(selector).focus()", selector)
        self.page.select_option(selector, value)
        self.settle()
        return self.listed()

    def filter(self, column, operator, value=None):
        self.page.select_option("#filter-column", column)
        self.page.select_option("#filter-operator", operator)
        if isinstance(value, bool):
            self.page.select_option("#filter-truth", str(value).lower())
        elif value is not None:
            self.page.fill("#filter-given", str(value))
        return self.tap("#filter button")

    def click(self, name):
        self.page.get_by_role("button", name=name).click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def search(self, query):
        self.page.fill("#search", query)
        self.settle()
        return self.listed()

    def correct(self, sentence, text):
        self.search(sentence)
        self.press("Enter", "e", "Control+a")
        self.page.keyboard.type(text)
        self.press("Enter")

    def listed(self):
        return self.texts("[role=option] code")

    def table(self, name):
        """A table's rows by their headings."""
        rows = self.page.evaluate(_READ_ROWS, name)
        return {row[0].strip(): [cell.strip() for cell in row[1:]] for row in rows}

    def hear(self, start_playing):
        """The words that light up until the playing ends: (word, time in the file, the file's name)."""
        self.page.evaluate(_WATCH_WORDS)
        start_playing()
        self.page.wait_for_function("lit.length && document.getElementById('media').paused")
        return [(word, time, address.split("/")[-1]) for word, time, address in self.page.evaluate("lit")]

    def save(self, button, path):
        with self.page.expect_download() as download:
            self.click(button)
        download.value.save_as(path)
        return path

    def download(self, path):
        """The ids in the list of marks."""
        lines = self.save("Download marks", path).read_text().splitlines()
        return [line for line in lines if not line.startswith("#")]
