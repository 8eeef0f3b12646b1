"""The set-up scripts, the manual's links, and CI's own rule."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_a_missing_compiler_is_explained(tmp_path):
    for name in ("scripts/demo.sh", "scripts/venv.sh", "pyproject.toml", "setup.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "ringnavd").mkdir()
    (tmp_path / "ringnavd" / "hot_loop.py").write_text("# cython: language_level=3\n")
    env = os.environ | {"CC": "absent-cc", "PYTHON": sys.executable}
    done = subprocess.run([tmp_path / "scripts/demo.sh"], capture_output=True, text=True, env=env)
    assert done.returncode == 1
    assert "needs a C compiler" in done.stderr
    assert "apt install build-essential" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    "skip", ["import pytest\ndef test(): pytest.skip()", "import pytest\npytest.importorskip('absent')"]
)
def test_a_skip_fails_in_ci_only(tmp_path, skip):
    def outcome(ci):
        command = [sys.executable, "-m", "pytest", "-p", "conftest", "-q", tmp_path]
        env = os.environ | {"CI": ci, "PYTHONPATH": str(ROOT / "tests")}
        return subprocess.run(command, capture_output=True, text=True, env=env, cwd=tmp_path).stdout

    (tmp_path / "test_it.py").write_text(skip)
    assert "1 skipped" in outcome("")
    assert re.search("1 (failed|error)", outcome("true"))


def test_the_manuals_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = sorted(ROOT.glob("docs/*.md"))
    links = [
        (page, target)
        for page in [ROOT / "README.md", *pages]
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())
    ]
    assert [f"{page.name}: {target}" for page, target in links if not (page.parent / target).exists()] == []
    assert [page.name for page in pages if (ROOT / "README.md", f"docs/{page.name}") not in links] == []


def test_the_manuals_links_to_sections_lead_to_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    assert [
        f"{page.name}: {target}#{anchor}"
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#([^)]+)", page.read_text())
        if anchor not in anchors(page.parent / (target or page.name))
    ] == []


def test_help_loads_nothing_heavy():
    script = """
import sys
from ringnavd.cli import COMMANDS, main
for command in ([], *([name] for name in COMMANDS)):
    main([*command, "--help"], standalone_mode=False)
sys.exit(" ".join({"numpy", "pydantic", "onnxruntime", "starlette", "av"} & sys.modules.keys()) or None)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
