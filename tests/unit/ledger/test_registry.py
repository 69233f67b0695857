"""Enrolling and revoking principals."""

import pytest

ADA = {"name": "ada", "role": "requester", "owner": "ada", "public_key": "U" + "A" * 55}


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"name": "bob"}, "this key belongs to ada"),
        ({"public_key": "U" + "B" * 55}, "ada is enrolled with another key"),
        ({"role": "admin"}, "ada has the role requester, which cannot change"),
    ],
)
def test_a_name_keeps_its_key_and_its_role(script, change, refusal):
    script.do("enroll", **ADA)

    assert script.refusal("enroll", **ADA | change).startswith(f"conflict: {refusal}")


def test_a_revocation_reaches_every_service_and_the_name_is_never_used_again(script):
    script.do("enroll", **ADA)

    script.do("revoke", name="ada")
    script.settle()

    assert all(each.state.principals["ada"].revoked for each in script.world.replicas.values())
    assert [entry["principal"]["name"] for entry in script.log("revocation")] == ["ada"]
    assert script.refusal("enroll", **ADA).endswith("a name is never used again")


def test_an_admin_cannot_revoke_itself(script):
    assert script.refusal("revoke", name="admin").startswith("conflict: an admin cannot revoke")
