"""What is remembered of one version of one agent, in one scope."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bidproof_verifier.trust import rates
from bidproof_verifier.trust.tallies import Tally

_INHERITED_ANSWERS = 30
_RIGHT_LEFT_WHEN_CAUGHT = 3.0


@dataclass(slots=True)
class Record(Tally):
    key: str
    scope: str
    agent: str
    owner: str
    # Since it was last caught. Its results may then have stood alone, whatever it is worth now.
    has_been_trusted: bool = False
    # By peer: known answers that both gave, then those missed by this one, the peer, and both.
    peers: dict[str, list[float]] = field(default_factory=dict)
    # What its answer adds to those of the others, in log odds, and how well that is known.
    sway: float = 0.0
    sway_precision: float = 0.0

    def disgrace(self) -> None:
        """What it earned says nothing of what it has become."""
        self.known_right = 0.0
        self.sway, self.sway_precision = min(self.sway, 0.0), 0.0
        self.agreed_right = min(self.agreed_right, _RIGHT_LEFT_WHEN_CAUGHT)
        self.agreed_wrong += 1
        self.known, self.agreed = {}, {}

    def inherit(self, relatives: Iterable["Record"]) -> None:
        """Start from the owner's worst record, if that is worse than having none."""
        worst = max(filter(Record.is_bad, relatives), key=Record.badness, default=None)
        if worst is None:
            return
        kept = min(1.0, _INHERITED_ANSWERS / sum(worst.counts(1)))
        self.known_right = worst.known_right * kept
        self.known_wrong = worst.known_wrong * kept
        self.agreed_right = worst.agreed_right * kept
        self.agreed_wrong = worst.agreed_wrong * kept

    def badness(self) -> float:
        return rates.fallible_error(*self.counts(1))

    def is_bad(self) -> bool:
        """Whether it errs more than the one time in seven that is expected of a newcomer."""
        right, wrong = self.counts(1)
        return wrong >= 0.5 and wrong > right / 6
