"""Turns a case's answers into what the trust model sees: who said which label."""

from typing import Any

from bidproof.market.messages import SignedAnswer
from bidproof.market.roster import OnlineAgent
from bidproof.protocol.files import content_hash
from bidproof.protocol.json_values import canonical
from bidproof_verifier.rules.votes import agree
from bidproof_verifier.state import Case
from bidproof_verifier.trust import Said, Witness

_LABEL_CHARS = 32
# Being right on most fields says little of whole answers, so it is recorded apart.
BY_FIELD = "/fields"


def trust_scope(case: Case) -> str:
    return case.scope + BY_FIELD * case.order.verify.compare.by_field


def witness_of(agent: OnlineAgent) -> Witness:
    return Witness(agent.name, agent.owner, agent.principal.family, agent.quote.version)


def author_of(answer: SignedAnswer) -> Witness:
    return Witness(answer.agent, answer.owner, answer.family, answer.version)


def testimony(case: Case) -> list[tuple[SignedAnswer, Said]]:
    """The result, then the other answers in the order given. Those that agree share a label."""
    result, verify = case.result, case.order.verify
    heard: list[tuple[SignedAnswer, Said]] = []
    for answer in (result, *(other for other in case.answers.values() if other is not result)):
        alike = (said.label for earlier, said in heard if agree(verify, earlier, answer))
        label = next(alike, None) or _label(case, answer)
        is_bought = answer.owner in case.results and answer.owner not in case.drawn
        may_judge = verify.confidence is not None or not is_bought
        said = Said(author_of(answer), label, may_judge, case.order.is_repeat(answer))
        heard.append((answer, said))
    return heard


def known_label(case: Case, heard: list[tuple[SignedAnswer, Said]]) -> str | None:
    if case.expected is None:
        return None
    compare = case.order.verify.compare
    right = (said.label for answer, said in heard if compare.agree(case.expected, answer.output))
    return next(right, None) or _digest(case, case.expected, {})


def _label(case: Case, answer: SignedAnswer) -> str:
    if not case.order.verify.compare.takes_outputs_as_given:
        return _digest(case, answer.output, answer.files)
    return answer.result_hash[:_LABEL_CHARS]


def _digest(case: Case, output: Any, files: Any) -> str:
    part = case.order.verify.compare.compared_part(output)
    return content_hash(canonical(part), files)[:_LABEL_CHARS]
