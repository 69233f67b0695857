"""What one task teaches about its agents and its capability."""

from collections import Counter
from collections.abc import Sequence

from bidproof_verifier.trust import correlation, probability
from bidproof_verifier.trust.records import Record
from bidproof_verifier.trust.scopes import ScopeStats
from bidproof_verifier.trust.values import Said, Witness

# An agent is trusted while it is expected to err at most this often.
_TRUSTED_ERROR = 0.01
# An answer counts as shown wrong at this probability.
_SHOWN = 0.9


def take_in(
    stats: ScopeStats,
    said: Sequence[Said],
    records: Sequence[Record],
    known: int,
    truth: str | None,
) -> list[Witness]:
    """Count the answers after the first `known`, and any of those that are now shown wrong."""
    contested = probability.is_contested(said)
    if truth is not None:
        beliefs = {truth: 1.0}
    else:
        beliefs = _beliefs_of_judges(stats, said, records) if contested else {said[0].label: 1.0}
    if not known:
        _compare_the_best(stats, said, records)
    caught = []
    for place, (one, record) in enumerate(zip(said, records, strict=True)):
        shown_wrong = beliefs.get(one.label, 0.0) <= 1 - _SHOWN
        if (shown_wrong or not record.has_been_trusted) and is_trusted(stats, record):
            record.has_been_trusted = True
            if shown_wrong:
                record.disgrace()
        if shown_wrong and record.has_been_trusted:
            record.has_been_trusted = False
            caught.append(one.witness)
        if one.is_repeat:
            continue
        if truth is not None:
            _count(stats, record, one.label, beliefs, 1.0, known=True)
            correlation.count_shared_errors(record, one, said, truth)
        elif place >= known or (shown_wrong and _was_believed(one, said[:known])):
            _count(stats, record, one.label, beliefs, correlation.checked(one, said), known=False)

    best = max(beliefs, key=beliefs.__getitem__)
    if not known:
        stats.count_answer(best, beliefs)
        stats.fallibility.count_answers(len(said), sum(one.label != best for one in said))
        if len(said) > 1:
            stats.count_comparison(contested=contested)
    if (contested or truth is not None) and beliefs[best] >= _SHOWN:
        stats.count_errors([one.label for one in said if one.label != best])
    if truth is not None and len(said) > 1:
        votes = Counter(one.label for one in said)
        stats.count_test(misled=votes[truth] < max(votes.values()))
    return caught


def is_trusted(stats: ScopeStats, record: Record) -> bool:
    """Whether an error would be out of character."""
    return probability.error(stats, record) <= _TRUSTED_ERROR


def _compare_the_best(stats: ScopeStats, said: Sequence[Said], records: Sequence[Record]) -> None:
    """By their records before this task."""
    best, *others = sorted(range(len(said)), key=lambda place: records[place].badness())
    owner = said[best].witness.owner
    if second := next((said[n] for n in others if said[n].witness.owner != owner), None):
        stats.fallibility.count_pair(is_split=second.label != said[best].label)


def _beliefs_of_judges(
    stats: ScopeStats, said: Sequence[Said], records: Sequence[Record]
) -> dict[str, float]:
    """The other answers are heard only where no answer leads among those that may judge."""
    judges = [place for place, one in enumerate(said) if one.may_judge]
    leading = [count for _, count in Counter(said[place].label for place in judges).most_common(2)]
    most, next_most, *_ = [*leading, 0, 0]
    if most > max(next_most, 1):
        said, records = [said[place] for place in judges], [records[place] for place in judges]
    return probability.beliefs(stats, said, records)


def _was_believed(one: Said, earlier: Sequence[Said]) -> bool:
    """Whether it escaped blame the first time, so that no error counts twice."""
    return 2 * sum(other.label == one.label for other in earlier) >= len(earlier)


def _count(
    stats: ScopeStats,
    record: Record,
    label: str,
    beliefs: dict[str, float],
    worth: float,
    *,
    known: bool,
) -> None:
    right, labels = worth * beliefs.get(label, 0.0), stats.labels
    for tally in (record, stats.pool):
        tally.count(right, worth - right, labels, known=known)
        if label in labels:
            for truth, belief in beliefs.items():
                if truth in labels:
                    tally.confuse(truth, label, worth * belief, known=known)
