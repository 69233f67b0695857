"""The manual's links lead somewhere, its index is whole, and the README stays short."""

import os
import re
from collections import Counter
from typing import get_args

import pytest
from support.paths import ROOT

from bidproof.errors import Cause

INDEX = ROOT / "docs/README.md"


def all_pages():
    """Found without git, so that a copy of the source can be tested too."""
    pages = []
    for folder, folders, files in os.walk(ROOT):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        pages += [os.path.relpath(f"{folder}/{name}", ROOT) for name in files if name[-3:] == ".md"]
    return sorted(pages)


def without_code_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    """Each relative link, as the file that it leads to and its anchor."""
    text = re.sub(r"`[^`\n]*`", "", without_code_blocks(page))
    for target in re.findall(r"\]\(([^)\s]+)\)", text):
        path, _, anchor = target.partition("#")
        if ":" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """The headings' anchors, as GitHub makes them."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#+ (.*)", without_code_blocks(page)):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def run_commands_in(page):
    return re.findall(r"```sh\n(bidproof run .*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", all_pages())
def test_every_link_leads_to_a_file_and_a_heading_that_exist(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(ROOT / page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_in_the_index():
    pages = {(ROOT / page).resolve() for page in all_pages() if page.startswith("docs/")}
    assert pages - {file for file, _ in links(INDEX)} == {INDEX.resolve()}


def test_the_readme_is_under_800_words():
    assert len((ROOT / "README.md").read_text().split()) < 800


def test_the_readmes_jobs_are_those_that_the_suite_runs_from_their_examples():
    assert run_commands_in("README.md") == [
        *run_commands_in("examples/certified_labels/README.md"),
        *run_commands_in("examples/classify_tickets/README.md"),
    ]


def test_the_page_of_errors_lists_every_reason():
    page = (ROOT / "docs/reference/errors.md").read_text()

    assert [reason for reason in get_args(Cause) if f"`{reason}`" not in page] == []
