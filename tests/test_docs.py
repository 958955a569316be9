"""The manual's links and commands lead somewhere."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest

import segue

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), ROOT / "models" / "README.md", *(ROOT / "docs").rglob("*.md")]
pytestmark = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda p: str(p.relative_to(ROOT)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_and_named_files_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
    for path in re.findall(r"`((?:app|training|tests|benchmarks|deploy)/[\w/.]*)`", text):
        assert (ROOT / path).exists(), path
    for module in re.findall(r"python -m (benchmarks\.\w+)", text):
        assert find_spec(module), module


def test_commands_have_valid_options(page, monkeypatch):
    monkeypatch.setattr(segue, "resolve_name", lambda _: dict)
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in re.findall(
            r"^(?:\w+=\S+ )*segue (.*)", block.replace("\\\n", ""), re.MULTILINE
        ):
            # Brackets around an option or a name say that it may be left out.
            words = shlex.split(re.sub(r"\[([-A-Z][^]]*)\]", r"\1", line), comments=True)
            assert segue.main(words) == 0, line
