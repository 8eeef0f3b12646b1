import json
import random
import re
import shutil
import tarfile

import numpy as np
import pytest
from telemetry.made_up import flight, reading, write_run

from ringnavd.daemon.feed import Event
from ringnavd.errors import InputError
from ringnavd.heading.estimate import State
from ringnavd.telemetry import tables
from ringnavd.telemetry.report import charts
from ringnavd.telemetry.report.page import report_html
from ringnavd.telemetry.report.reader import read_run
from ringnavd.telemetry.report.summary import summarise
from ringnavd.telemetry.runs import RUN_FILES, Run
from ringnavd.telemetry.sample import Sample

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def folder(tmp_path):
    return write_run(tmp_path / "data/logs", flight())


def figures(folder):
    return summarise(read_run(Run.at(folder))) | {"name": None, "size_bytes": None}


def test_the_summary_has_the_flights_figures(ringnavd, folder, idle_config):
    summary = json.loads(ringnavd("report", "1", "--json", *idle_config()).stdout)
    expected = {
        **{"duration_s": 20, "state_s": {"tracking": 18, "dark": 2}, "tracking_percent": 90, "tracking_losses": 1},
        **{"epoch_changes": 1, "frames_processed": 201, "frames_dropped": 4, "latency_p99_ms": 2, "mean_error_deg": 2},
        **{"peak_rss_mb": 110, "max_temperature_c": 60, "throttled_s": None, "warnings": 1, "damaged_rows": 0},
        "losses": [{"start_s": 5, "length_s": 2, "states": ["dark"], "recovered": True}],
        "links": {"mavlink": {"connected_percent": 100, "sending_percent": 50}},
    }
    assert {name: summary[name] for name in expected} == expected


def test_runs_are_listed_and_chosen(ringnavd, folder, idle_config, tmp_path):
    write_run(folder.parent, [])
    assert re.findall(r"^ +(\d) +(\S+).* sim +(.*)$", ringnavd("report", *idle_config()).stdout, re.MULTILINE) == [
        ("1", "0:20", "stopped"),
        ("2", "unknown", "stopped"),
    ]
    for name in ("latest", "previous"):
        assert ringnavd("report", name, *idle_config(), cwd=tmp_path).returncode == 0
    assert "90.0% of the time" in (tmp_path / "run-000001.html").read_text()
    assert "There were none" in (tmp_path / "run-000002.html").read_text()
    assert "exists already" in ringnavd("report", folder, cwd=tmp_path).stderr
    assert "idle.toml is not a run" in ringnavd("report", tmp_path / "idle.toml").stderr
    assert "has runs 1 to 2" in ringnavd("report", "7", *idle_config()).stderr


def test_a_downloaded_run_needs_no_unpacking(ringnavd, folder, tmp_path):
    with tarfile.open(tmp_path / "run.tar", "w") as archive:
        archive.add(folder, "../escaped")
    summary = json.loads(ringnavd("report", tmp_path / "run.tar", "--json").stdout)
    assert (summary["name"], summary["tracking_percent"]) == ("run", 90)
    (tmp_path / "cut.tar").write_bytes((tmp_path / "run.tar").read_bytes()[:9000])
    assert "not a whole tar file" in ringnavd("report", tmp_path / "cut.tar").stderr


def test_files_saved_by_another_program_give_the_same_figures(folder):
    before = figures(folder)
    for name in RUN_FILES:
        lines = (folder / name).read_text().splitlines()
        if name.endswith(".csv"):
            lines = [",".join(f'"{cell}"' for cell in reversed(line.split(","))) for line in lines]
        (folder / name).write_text("\r\n".join(lines), "utf-8-sig")
    assert figures(folder) == before


def test_time_that_was_not_logged_is_not_counted_as_tracking(tmp_path):
    rows = [("headings", tables.heading_row(reading(at_s), 0.0)) for at_s in (0.0, 1.0, 9.0, 10.0)]
    summary = figures(write_run(tmp_path, rows))
    assert (summary["state_s"], summary["tracking_losses"]) == ({"tracking": 2, "not logged": 8}, 0)


def test_a_camera_that_is_away_for_most_of_the_run_is_one_loss_and_leaves_the_usual_rate(tmp_path):
    states = [State.STARTING] + [State.TRACKING] * 3 + [State.LOST] + [State.NO_CAMERA] * 6
    rows = [("headings", tables.heading_row(reading(float(at_s), state), 0.0)) for at_s, state in enumerate(states)]
    rows += [("stats", tables.stats_row(Sample(uptime_s=at_s, processed_fps=30.0 * (at_s < 4)))) for at_s in range(11)]
    rows += [("events", tables.event_row(Event(1, 5.0, "error", "camera", "Gone, again; 100%"), 0.0))]
    page = report_html(read_run(Run.at(write_run(tmp_path, rows))))
    assert "<td>0:04</td><td>6.00 s</td><td>lost, no-camera, to the end</td>" in page
    assert "Usual rate</dt><dd>30.0 Hz" in page
    assert "0 warnings, 1 error<" in page and "Gone, again; 100%" in page


def test_damaged_rows_are_counted_and_a_table_of_nothing_else_is_refused(ringnavd, folder):
    stats = folder / "stats.csv"
    stats.write_text(stats.read_text().replace("60.0", "hot", 3))
    assert "left out: 3" in ringnavd("report", folder, "--json").stderr
    stats.write_text(stats.read_text().replace("60.0", "hot"))
    assert "no row of" in ringnavd("report", folder, "--json").stderr


@pytest.mark.parametrize("scrap", ['"', "\0" * 200_000], ids=["a quote", "a block of zeros"])
def test_damage_to_one_row_costs_only_that_row(folder, scrap):
    lines = (folder / "headings.csv").read_text().splitlines(keepends=True)
    (folder / "headings.csv").write_text("".join([*lines[:20], scrap, *lines[20:]]))
    summary = summarise(read_run(Run.at(folder)))
    assert (summary["frames_processed"], summary["damaged_rows"]) == (200, 1)


def test_a_later_format_is_refused(folder):
    (folder / "run.json").write_text('{"format": "ringnavd-log", "format_version": 2}')
    with pytest.raises(InputError, match="format 2"):
        read_run(Run.at(folder))


def test_thinning_keeps_a_spike(tmp_path, monkeypatch):
    monkeypatch.setattr(charts, "MAX_POINTS", 50)
    rates = np.where(np.arange(1000) == 517, -400.0, 10.0).tolist()
    rows = [("headings", tables.heading_row(reading(i / 30, rate_dps=rate), 0.0)) for i, rate in enumerate(rates)]
    drawn = charts.charts(read_run(Run.at(write_run(tmp_path, rows))))
    [column] = next(chart["columns"] for chart in drawn if "rate," in chart["options"]["title"])
    assert (len(column), min(column)) == (50, -400)


def test_damage_gives_a_report_or_a_message(folder, tmp_path):
    chance, reports = random.Random(4), 0
    scraps = [
        b"",
        b"\0" * 40,
        b",",
        b"\n",
        b'"',
        b"\xff\xfe",
        b"nan",
        b"inf",
        b"1e400",
        b"-",
        b"null",
        b"[]",
        b"9" * 30,
    ]
    for attempt in range(150):
        copy = shutil.copytree(folder, tmp_path / f"copy{attempt}")
        path = copy / chance.choice(RUN_FILES)
        content = bytearray(path.read_bytes())
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(content) + 1)
            content[at : at + chance.choice([0, 1, 5, 10**6])] = chance.choice(scraps)
        path.write_bytes(content)
        try:
            json.dumps(figures(copy), allow_nan=False)
            reports += "<h1>" in report_html(read_run(Run.at(copy)))
        except InputError as error:
            assert copy.name in str(error)
    assert reports > 100


def test_the_page_draws_offline_and_text_stays_text(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api", reason="this test needs Playwright and Chromium")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("this test needs Chromium")
    rows = [(table, row.replace("mavlink", MARKUP)) for table, row in flight(MARKUP)]
    report = tmp_path / "report.html"
    report.write_text(report_html(read_run(Run.at(write_run(tmp_path, rows, source=MARKUP)))))
    with playwright.sync_playwright() as driver:
        page, complaints, requests = driver.chromium.launch(executable_path=chromium).new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        playwright.expect(page.locator("figcaption", has_text="Temperature")).to_contain_text("60.0°C")
        assert page.inner_text("body").count(MARKUP) == 4
        assert (page.locator("img").count(), complaints, requests) == (0, [], [report.as_uri()])
