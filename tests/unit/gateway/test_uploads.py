"""The bounds on files that wait to be started, and the words that a form uses for flags."""

import io

import pytest

from bidproof import NotFound, Unavailable
from bidproof.sheets.rows import Hints
from bidproof_gateway.console import uploads
from bidproof_gateway.console.form_words import in_form_words
from bidproof_testing.market import until


async def test_kept_files_are_bounded_in_number_size_and_age(monkeypatch):
    kept = uploads.Uploads()

    async def keep(principal, size=1):
        upload = uploads.Upload(principal, "a.csv", size, Hints(), {}, "none", None)
        await kept.keep(upload, io.BytesIO(b"x"))
        return upload

    anothers = await keep("bob")
    oldest, *rest = [await keep("ann") for _ in range(uploads.MAX_PER_PRINCIPAL + 1)]
    assert not oldest.path.exists() and all(each.path.exists() for each in (anothers, *rest))
    with pytest.raises(Unavailable):
        await keep("cy", uploads.MAX_BYTES)
    monkeypatch.setattr(uploads, "KEPT_SECONDS", 0.05)
    brief = await keep("cy")
    await until(lambda: not brief.path.exists())
    with pytest.raises(NotFound):
        kept.get("cy", brief.id)
    kept.close()
    assert not anothers.path.exists()


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("or pass --separator", "or set “Separator”"),
        ("Pass --header-line 2 if it is one", "Set “Header line” to 2 if it is one"),
        ("--sheet chooses another", "“Sheet” chooses another"),
        ("the column '--sheet' is twice there", "the column '--sheet' is twice there"),
        ("--max-spend 2 is kept; --max-spend none lifts it", "the limit on money 2 is kept"),
    ],
)
def test_a_flag_is_named_as_the_form_names_it(said, shown):
    assert in_form_words(said) == shown
