"""Execute the Python blocks of the manual, and resolve its relative links and anchors."""

import re

import matplotlib.pyplot as plt
import pytest

import logitcore as lc
from support import TEST_DIRECTORY

ROOT_DIRECTORY = TEST_DIRECTORY.parent
README = ROOT_DIRECTORY / "README.md"
MANUAL_PAGES = sorted((ROOT_DIRECTORY / "docs").glob("*.md"))
parametrize_pages = pytest.mark.parametrize(
    "page", [README, *MANUAL_PAGES], ids=lambda page: page.name
)


def read_without_code_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def find_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", read_without_code_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def find_relative_links(page):
    """Return the target path and the anchor, which can be empty, of each link in `page`."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_without_code_blocks(page))
    return [(page.parent / path if path else page, anchor) for path, anchor in links]


@pytest.mark.filterwarnings(  # The examples in fitting.md issue these warnings.
    "ignore::logitcore.SeparationWarning",
    "ignore::logitcore.AliasWarning",
    "ignore::logitcore.EstimabilityWarning",
)
@parametrize_pages
def test_python_blocks_execute(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {}
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert len(blocks) == text.count("```python")
    for block in blocks:
        exec(compile(block, page.name, "exec"), namespace)
    plt.close("all")


@parametrize_pages
def test_links_and_anchors_resolve(page):
    broken_links = [
        f"{target.name}#{anchor}"
        for target, anchor in find_relative_links(page)
        if not target.exists() or (anchor and anchor not in find_anchors(target))
    ]
    assert broken_links == []


def test_every_manual_page_is_linked_from_another_page():
    linked_pages = {
        target
        for page in [README, *MANUAL_PAGES]
        for target, _ in find_relative_links(page)
        if target != page
    }
    assert set(MANUAL_PAGES) - linked_pages == set()


def test_api_reference_lists_every_public_name():
    text = (ROOT_DIRECTORY / "docs" / "api.md").read_text("utf-8")
    assert [name for name in lc.__all__ if not re.search(rf"`(lc\.)?{name}\b", text)] == []
