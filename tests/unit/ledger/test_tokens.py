"""Issuing and revoking bearer tokens."""

DIGEST = "a" * 64


def holders(script):
    """Whose tokens each service honours."""
    script.settle()
    services = script.world.replicas.values()
    return [[token.principal for token in each.state.tokens.values()] for each in services]


def test_only_an_admin_issues_a_token_to_another(script):
    refusal = script.refusal("issue_token", "judge", digest=DIGEST, principal="admin", seconds=60)
    assert refusal.startswith("forbidden")

    script.do("issue_token", digest=DIGEST, principal="judge", seconds=60)

    assert holders(script) == [["judge"]] * 4


def test_a_token_is_revoked_everywhere_by_its_holder_and_not_by_a_stranger(script):
    script.enroll("ada", "requester")
    script.do("issue_token", "ada", digest=DIGEST, seconds=60)
    assert script.refusal("revoke_token", "judge", id=DIGEST[:12]).startswith("not_found")

    script.do("revoke_token", "ada", id=DIGEST[:12])

    assert holders(script) == [[]] * 4
