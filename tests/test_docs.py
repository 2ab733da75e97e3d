"""The docs' examples run, and their links and options exist."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

from jldvideo.cli.main import app
from tests.support import ROOT, cli

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
TEXT = "\n".join(PAGES.values())


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@pytest.mark.parametrize("command", sorted(set(re.findall(r"(?m)^jldvideo (\w+ examples/.*)$", TEXT))))
def test_commands(command, checkout):
    run = cli(*shlex.split(command), cwd=checkout)
    assert (run.returncode, run.stderr) == (0, "") and run.stdout


@pytest.mark.parametrize("code", re.findall(r"(?s)```python\n(.*?)```", TEXT), ids=lambda code: code.splitlines()[-1])
def test_python(code, checkout):
    run = subprocess.run([sys.executable, "-c", code], cwd=checkout, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "") and run.stdout


def test_the_readme_shows_the_real_score(checkout):
    run = cli("score", "examples/reference.mp4", "examples/encode.mp4", cwd=checkout)
    shown, printed = (float(re.search(r"  JLD +([\d.]+)", text)[1]) for text in (PAGES[ROOT / "README.md"], run.stdout))
    assert shown == pytest.approx(printed, rel=0.02)


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_options_in_the_docs_exist():
    commands = typer.main.get_command(app)
    known = {
        name
        for command in (commands, *commands.commands.values())
        for p in command.params
        for name in p.opts + p.secondary_opts
    }
    assert set(re.findall(r"`(--[a-z-]+)", TEXT)) <= known
