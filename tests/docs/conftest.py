"""The manual's pages and their fenced blocks."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^( *)```(\w*)(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    options: dict[str, str]
    text: str
    line: int


class Page:
    def __init__(self, name):
        self.name, self.path = name, ROOT / name
        text = self.path.read_text("utf-8")
        self.prose = FENCE.sub("", text)
        self.blocks = [
            Block(
                found[2],
                dict(option.split("=") for option in shlex.split(found[3])),
                re.sub(f"(?m)^{found[1]}", "", found[4]),
                text.count("\n", 0, found.start(4)) + 1,
            )
            for found in FENCE.finditer(text)
        ]
        assert "```" not in self.prose, f"{name} has a fence that is not closed"


def pytest_generate_tests(metafunc):
    if "page" in metafunc.fixturenames:
        paths = [*ROOT.glob("README*.md"), ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
        metafunc.parametrize("page", sorted(path.relative_to(ROOT).as_posix() for path in paths), indirect=True)


@pytest.fixture
def page(request):
    """Each page in turn."""
    return Page(request.param)


@pytest.fixture(scope="session")
def read_page():
    """Opens a page, by its path from the repository's root."""
    return Page
