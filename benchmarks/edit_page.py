"""The time from a change on the live page to its verdict, beside the bare call.

    python benchmarks/edit_page.py

On each textbook model, some edges are changed: one by a click in the grid, the next by typing.
The browser measures from the event to the frame after the verdict is put on the page. The previews
and suggestions of the last change run meanwhile, as they do for a user. It needs `chromium`.
"""

import random
import shutil
import statistics
import subprocess
import sys

from common import table, timed
from playwright.sync_api import sync_playwright

from symident import InputError, ModelText
from symident.edit.files import without_claims

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
TEXTBOOK = [
    *("mcar", "mar", "self-censoring", "shadow-variable", "colluder", "criss-cross-binary"),
    *("block-parallel", "block-sequential", "permutation", "instrument", "monotone-dropout"),
    "mediation-theorem-1",
]
CHANGES = 6
PAUSE = 500
"""The milliseconds between a verdict and the next change."""

CHANGE = """({text, edge}) => new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`No verdict for ${text}`)), 20000);
    const [area, verdict] = ["text", "verdict"].map((id) => document.getElementById(id));
    const watcher = new MutationObserver(() => {
        if (!verdict.dataset.verdict || verdict.dataset.verdict === "timed-out") return;
        watcher.disconnect();
        const shown = verdict.dataset.verdict;
        requestAnimationFrame(() => setTimeout(() => resolve([shown, performance.now() - start])));
    });
    watcher.observe(verdict, {attributeFilter: ["data-verdict"]});
    const start = performance.now();
    if (edge) return document.querySelector(`#grid button[aria-label^="${edge}."]`).click();
    area.value = text;
    area.dispatchEvent(new Event("input"));
})"""


def toggled(source, rng):
    """Return a random edge into an indicator, and the valid text that a click on it gives."""
    spec, graph = source.model.spec, source.model.graph
    while True:
        tail, head = rng.choice(spec.variables + spec.indicators), rng.choice(spec.indicators)
        change = source.without_edge if graph.has_edge(tail, head) else source.with_edge
        try:
            return f"{tail} → {head}", change(tail, head).text
        except InputError:
            continue


def measure(page):
    rng, changes = random.Random(0), []
    for name in TEXTBOOK:
        text = without_claims(ModelText.read(name).text)
        page.evaluate(CHANGE, {"text": text})
        for k in range(CHANGES):
            edge, text = toggled(ModelText(text), rng)
            page.wait_for_timeout(PAUSE)
            way, change = ("typing", {"text": text}) if k % 2 else ("a click", {"edge": edge})
            changes.append((way, text, *page.evaluate(CHANGE, change)))
    return changes


def main():
    command = [sys.executable, "-m", "symident", "edit", "--no-browser"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        with sync_playwright() as playwright:
            chromium = shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.goto(server.stdout.readline().strip())
            page.wait_for_selector("#grid .differs")
            changes = measure(page)
    finally:
        server.terminate()  # A job that a script runs in the background ignores SIGINT.
        server.wait()
    times = {"a click": [], "typing": [], "`ModelText(text).model.check()`": []}
    for way, text, shown, milliseconds in changes:
        result, seconds = timed(lambda text=text: ModelText(text).model.check())
        assert result.verdict == shown, text
        times[way].append(milliseconds)
        times["`ModelText(text).model.check()`"].append(1000 * seconds)
    rows = [
        [way, len(each), *(f"{x:.0f} ms" for x in statistics.quantiles(each, n=10)[4::4])]
        for way, each in times.items()
    ]
    table(["From a change to its verdict", "changes", "median", "nine in ten"], *rows)


if __name__ == "__main__":
    main()
