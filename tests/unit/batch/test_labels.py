import pytest

from bidproof.batch.labels import meant_label
from bidproof.errors import Invalid

LABELS = ["billing", "bug", "new feature"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("BILLING", "billing"), ("New  Feature", "new feature"), ("legal", "legal"), ('"Bug"', "Bug")],
)
def test_a_label_is_read_as_people_type_it(typed, meant):
    assert meant_label(typed, LABELS) == meant


def test_a_slip_does_not_become_a_new_label():
    with pytest.raises(Invalid, match="Did you mean 'billing'"):
        meant_label("biling", LABELS)
