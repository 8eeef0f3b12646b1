import shutil
from contextlib import ExitStack

import httpx
import pytest
from dashboard.rig import Rig
from harness import DEADLINE_S


@pytest.fixture
def start_rig(tmp_path, caplog):
    """`start_rig(**server_settings)` returns a serving Rig, with an `http` client that sends no token."""
    with ExitStack() as running:

        def start(**settings):
            rig = running.enter_context(Rig(tmp_path, **settings))
            client = httpx.Client(base_url=rig.url, trust_env=False, timeout=DEADLINE_S, verify=False)
            rig.http = running.enter_context(client)
            return rig

        yield start
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"] == []


@pytest.fixture
def rig(start_rig):
    return start_rig()


@pytest.fixture
def guarded(start_rig):
    return start_rig(token_on_loopback=True)


@pytest.fixture(scope="module")
def browser():
    from dashboard.browsing import playwright

    path = shutil.which("chromium") or pytest.skip("install chromium")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=["--disable-gpu"]) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser, start_rig, start_daemon):
    """Any error or warning on its console fails the test. It closes before the servers do."""
    with browser.new_context(viewport={"width": 900, "height": 700}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.set_default_timeout(DEADLINE_S * 1000)
        page.complaints = []
        page.on("console", lambda line: line.type in ("error", "warning") and page.complaints.append(line.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        yield page
        assert page.complaints == []
