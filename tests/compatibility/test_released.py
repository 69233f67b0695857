"""The fixtures and migrations of a release never change."""

import pytest

from compatibility.versions import RELEASED, ROOT, VERSION, digest


@pytest.mark.parametrize("version", RELEASED)
def test_no_released_file_is_edited_or_removed(version):
    frozen = RELEASED[version]["files"]
    fixtures = (ROOT / "tests/fixtures" / version).rglob("*.*")

    assert {name: digest(ROOT / name) for name in frozen} == frozen
    assert {str(path.relative_to(ROOT)) for path in fixtures} <= frozen.keys()


def test_the_changelog_has_a_section_for_each_version():
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")

    assert [v for v in (*RELEASED, VERSION) if f"\n## {v}" not in changelog] == []
