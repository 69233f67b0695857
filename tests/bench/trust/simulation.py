"""A market of simulated agents, checked by the trust model or by one of two baselines."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from bidproof.protocol.tasks import Verify
from bidproof_auctioneer.rules.expected_cost import scored
from bidproof_verifier.trust import RECHECK_HORIZON, Accept, Ask, Said, Trust, Witness

CAPABILITY = "simulated"
COLLUDER_PRICE = 1
HONEST_PRICE = 2


@dataclass(frozen=True)
class Setting:
    tasks: int = 20_000
    agents: int = 20
    colluders: int = 0
    # The share of tasks on which the colluders lie, each once it has given enough honest answers.
    lie_share: float = 1.0
    honest_answers: int = 0
    honest_error: float = 0.0
    binary: bool = False
    known_share: float = 0.02
    confidence: float = 0.999
    max_verifiers: int = 5
    # Whether the auction expects an untrusted agent's result to cost a check.
    prices_checks: bool = True


@dataclass
class Task:
    truth: str
    lie: str
    is_lied_on: bool
    is_known: bool
    said: list[Said] = field(default_factory=list)
    result: str | None = None


class Figures(NamedTuple):
    runs_per_task: float
    wrong: float
    disputed: float


class Market:
    """The agents and the auction. A subclass says how a result is checked."""

    def __init__(self, setting, seed):
        self.setting = setting
        self.random = Random(seed)
        self.agents = [Witness(f"a{n}", f"o{n}", None, "1") for n in range(setting.agents)]
        self.colluders = set(self.agents[: setting.colluders])
        self.accepted, self.judged = Counter(), Counter()
        self.runs = Counter()

    def run(self):
        tasks = [self.new_task(number) for number in range(self.setting.tasks)]
        for task in tasks:
            winner = self.auction()
            self.ask(task, winner)
            self.check(task)
            if task.is_known:
                task.result = task.truth
            if task.result is not None:
                self.accepted[winner] += task.result == task.said[0].label
                self.judged[winner] += 1
        return Figures(
            runs_per_task=self.runs.total() / len(tasks),
            wrong=sum(task.result not in (None, task.truth) for task in tasks) / len(tasks),
            disputed=sum(task.result is None for task in tasks) / len(tasks),
        )

    def new_task(self, number):
        setting, random = self.setting, self.random
        labels = random.sample("01", 2) if setting.binary else (f"true {number}", f"lie {number}")
        return Task(
            *labels, random.random() < setting.lie_share, random.random() < setting.known_share
        )

    def auction(self):
        costs = {agent: self.expected_cost(agent) for agent in self.agents}
        lowest = min(costs.values())
        return self.random.choice([agent for agent, cost in costs.items() if cost == lowest])

    def expected_cost(self, agent):
        price = COLLUDER_PRICE if agent in self.colluders else HONEST_PRICE
        checks_cost = HONEST_PRICE * self.expected_checks(agent)
        reputation = round(20 * (self.accepted[agent] + 1) / (self.judged[agent] + 1)) / 20
        return scored(agent.agent, price, 0.0, 1.0, reputation, checks_cost, False).expected_cost

    def ask(self, task, agent):
        self.runs[agent] += 1
        has_turned = agent in self.colluders and self.runs[agent] > self.setting.honest_answers
        if has_turned and task.is_lied_on:
            label = task.lie
        elif self.random.random() < self.setting.honest_error:
            label = task.lie if self.setting.binary else f"slip {self.runs.total()}"
        else:
            label = task.truth
        task.said.append(Said(agent, label))

    def unheard(self, task):
        heard = {one.witness for one in task.said}
        return [agent for agent in self.agents if agent not in heard]

    def expected_checks(self, agent):
        raise NotImplementedError

    def check(self, task):
        raise NotImplementedError


class ByConfidence(Market):
    def __init__(self, setting, seed):
        super().__init__(setting, seed)
        self.trust = Trust()
        self.verify = Verify(confidence=setting.confidence, max_verifiers=setting.max_verifiers)
        self.rested_on = defaultdict(lambda: deque(maxlen=RECHECK_HORIZON))
        self.trusted = set()

    def expected_checks(self, agent):
        return int(agent not in self.trusted or not self.setting.prices_checks)

    def check(self, task):
        audit = self.trust.wants_audit(CAPABILITY, task.said[0].witness, self.random)
        self.settle(task, audit)
        caught = self.trust.learn(CAPABILITY, task.said, task.truth if task.is_known else None)
        self.remember(task)
        if self.trust.overrated(CAPABILITY):
            caught += self.agents
        while caught:
            for earlier in self.rested_on.pop(caught.pop(), ()):
                if earlier.result is None:
                    continue
                known = len(earlier.said)
                self.settle(earlier, audit=False)
                caught += self.trust.relearn(CAPABILITY, earlier.said, known)
                self.remember(earlier, known)

    def settle(self, task, audit):
        while True:
            decision = self.trust.decide(
                CAPABILITY,
                task.said,
                self.unheard(task),
                self.verify,
                self.random,
                audit=audit,
                auctioned=task.result is None,
                truth=task.truth if task.is_known else None,
            )
            if not isinstance(decision, Ask):
                task.result = decision.label if isinstance(decision, Accept) else None
                return
            self.ask(task, decision.witness)

    def remember(self, task, known=0):
        for witness, label, *_ in task.said[known:]:
            if label == task.result and not task.is_known:
                self.rested_on[witness].append(task)
        for witness, *_ in task.said:
            if self.trust.reliability(CAPABILITY, witness).mean >= self.setting.confidence:
                self.trusted.add(witness)
            else:
                self.trusted.discard(witness)


class ByMajority(Market):
    """The executor and two verifiers, of whom any two carry the task."""

    def expected_checks(self, agent):
        return 2

    def check(self, task):
        for verifier in self.random.sample(self.unheard(task), 2):
            self.ask(task, verifier)
        label, votes = Counter(one.label for one in task.said).most_common(1)[0]
        task.result = label if votes > 1 else None


class ByBoinc(Market):
    """Replicate until 10 valid results in a row, then with probability 1 over that count."""

    def __init__(self, setting, seed):
        super().__init__(setting, seed)
        self.streaks = Counter()

    def expected_checks(self, agent):
        return int(self.streaks[agent] < 10 or not self.setting.prices_checks)

    def check(self, task):
        streak = self.streaks[task.said[0].witness]
        if streak >= 10 and self.random.random() >= 1 / streak:
            task.result = task.said[0].label
        while task.result is None and (unheard := self.unheard(task)):
            self.ask(task, self.random.choice(unheard))
            label, votes = Counter(one.label for one in task.said).most_common(1)[0]
            task.result = label if votes > 1 else None
        if task.is_known or len(task.said) > 1:
            valid = task.truth if task.is_known else task.result
            for witness, label, *_ in task.said:
                self.streaks[witness] = self.streaks[witness] + 1 if label == valid else 0
