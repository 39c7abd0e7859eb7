"""The command and its page, in Chromium.

It is all one test, so that under pytest-xdist too there is one server and one browser.
"""

import contextlib
import http.client
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from edit_page import CHROMIUM_FLAGS
from playwright.sync_api import expect, sync_playwright

import symident
from symident.edit.server import MAX_REQUEST_BYTES

MODEL = (
    '# Mine.\ngraph = """\nZ -> Y -> R_Y  # shadow\n"""\n\n[variables]\nZ = 2\nY = 2  # binary\n'
)
SLOW = "\n".join(f"{{A{k} A{k + 1}}} -> A{k + 2}; A{k} -> {{R_A{k} R_A{k + 1}}}" for k in range(23))


@pytest.mark.skipif(os.name != "posix", reason="it sends the signal of Ctrl-C")
def test_a_sitting_at_the_page(tmp_path):
    chromium = shutil.which("chromium")
    if not chromium:
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("chromium is not on PATH")
    path = tmp_path / "model.toml"
    path.write_text(MODEL)
    server = subprocess.Popen(
        [sys.executable, "-m", "symident", "edit", path, "--no-browser"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=Path(symident.__file__).parent.parent,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            expect.set_options(timeout=60_000)
            faults = []
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
            address = server.stdout.readline().strip()
            page.goto(address)
            guards(urlsplit(address))
            clicks_by_keyboard(page)
            mistakes(page)
            saving(page, path)
            catalog_and_export(page)
            slow_check_then_interrupt(page, server)
            assert not faults
    finally:
        server.kill()
        server.communicate()


def shows(page, verdict):
    expect(page.locator("#verdict")).to_have_attribute("data-verdict", verdict)


def cell(page, edge):
    return page.locator(f"#grid button[aria-label^='{edge}.']")


def guards(url):
    def status(method, path, **headers):
        connection = http.client.HTTPConnection(url.hostname, url.port)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        assert "default-src 'none'" in response.headers["content-security-policy"]
        connection.close()
        return response.status

    own = f"http://{url.netloc}"
    for route in ("GET ", "GET page.js", "GET file", "POST job", "POST save"):
        method, name = route.split(" ")
        assert status(method, url.path + name, Origin=own) == (200 if method == "GET" else 400)
        assert status(method, f"/wrong/{name}", Origin=own) == 403
        assert status(method, url.path + name, Origin="http://other.test") == 403
        assert status(method, url.path + name, Host="other.test", Origin="http://other.test") == 403
    assert status("POST", f"{url.path}save") == 403
    too_long = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    assert status("POST", f"{url.path}job", Origin=own, **too_long) == 413


def clicks_by_keyboard(page):
    shows(page, "generic")
    expect(cell(page, "Y → R_Y")).to_have_text("drop: identified")
    expect(cell(page, "Z → R_Y")).to_have_text("add: not identified")
    page.focus("#causes .enlarge")
    for key in ("Tab", "ArrowDown", "Space"):
        page.keyboard.press(key)
    shows(page, "not-identified")
    expect(page.locator("#text")).to_have_value(MODEL.replace("shadow\n", "shadow\nZ -> R_Y\n"))
    page.locator("#suggestions button").first.press("Enter")
    expect(page.locator("#advice")).to_be_hidden()
    assert "# binary" in page.input_value("#text")
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    expect(page.locator("#text")).to_have_value(MODEL)
    page.get_by_label("Levels of Y").select_option("3")
    shows(page, "not-identified")
    page.select_option("#kind", "law")
    expect(page.locator("#outcome")).to_have_value("Y")
    page.select_option("#outcome", "Z")
    shows(page, "identified")


def mistakes(page):
    page.fill("#text", 'title = "😀"\ngraph = "Y -> R_Y -> R_W"')
    shows(page, "none")
    expect(page.locator("#marks mark")).to_have_text("R_W")
    expect(page.locator("#picture svg")).to_be_visible()
    page.fill("#text", """graph = "'<i>x</i>' -> Y; R_Y; Z; R_Y -> R_Z" """)
    expect(page.locator("#verdict")).to_contain_text("<i>x</i>")
    cell(page, "R_Z → R_Y").focus()
    expect(page.locator("#detail")).to_contain_text("Not allowed. The graph has a cycle")
    assert page.locator("i").count() == 0


def saving(page, path):
    mine, theirs = MODEL + "# mine\n", MODEL + "# theirs\n"
    page.fill("#text", mine)
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    path.write_text(theirs)
    page.keyboard.press("Control+s")
    page.click("#load-theirs")
    assert page.input_value("#text") == path.read_text() == theirs
    page.click("#undo")
    page.click("#save")
    expect(page.locator("#saved")).to_have_text("saved")
    assert path.read_text() == mine
    path.write_text(theirs)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#text")).to_have_value(theirs)
    path.unlink()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#saved")).to_have_text("unsaved changes")
    page.click("#save")
    expect(page.locator("#saved")).to_have_text("saved")
    assert path.read_text() == theirs


def catalog_and_export(page):
    page.click("#open-catalog")
    page.fill("#search", "shadow-variable")
    page.locator(
        "#entries button", has=page.get_by_text(re.compile("^shadow-variable( |$)"))
    ).click()
    expect(page.locator("#notice")).to_contain_text("Started from shadow-variable.")
    page.click("#open-export")
    with page.expect_download(timeout=60_000) as download:
        page.click("button[value='proof.md']")
    proof = Path(download.value.path()).read_text(encoding="utf-8")
    assert proof == symident.load("shadow-variable").prove().to_markdown()


def slow_check_then_interrupt(page, server):
    type_and_look = """(text) => {
        const area = document.getElementById("text");
        area.value = text;
        area.dispatchEvent(new Event("input"));
        const answers = "[data-verdict]:not([data-verdict='']), #advice li";
        return document.querySelectorAll(answers).length;
    }"""
    slow = f'graph = """{SLOW}"""'
    assert page.evaluate(type_and_look, slow) == 0
    expect(cell(page, "A0 → R_A0")).to_be_visible()
    assert page.evaluate(type_and_look, MODEL) == 0
    shows(page, "generic")
    page.fill("#text", slow)
    expect(cell(page, "A0 → R_A0")).to_be_visible()
    workers = psutil.Process(server.pid).children(recursive=True)
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.suspend()
    # As from other tabs, enough endless checks to take every connection of the browser.
    crowd = """async (text) => {
        const { ask } = await import("./common.js");
        const { signal } = new AbortController();
        for (let k = 0; k < 8; k++) ask({ job: "check", text }, () => {}, signal);
    }"""
    page.evaluate(crowd, slow)
    page.click("#save")
    expect(page.locator("#saved")).to_have_text("saved")
    server.send_signal(signal.SIGINT)
    assert server.wait(30) == 0
    assert workers and not psutil.wait_procs(workers, timeout=10)[1]
    assert server.stderr.read() == "Press Ctrl-C to stop.\n"
