"""A batch's tasks, with their answers sorted into labels that compare across rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from bidproof.certificates.records import Frozen
from bidproof.protocol.files import content_hash
from bidproof.protocol.json_values import canonical, sha256
from bidproof.protocol.tasks import Terms
from bidproof.protocol.views import TaskView

_LABEL_CHARS = 16


class Option(NamedTuple):
    output: Any
    result_hash: str


@dataclass
class Row:
    task: TaskView
    terms: Terms
    # By agent, the label of its answer. Answers that agree have one label.
    labels: dict[str, str]
    options: dict[str, Option]
    # The label of its result, if it has one.
    current: str | None
    # Under `by_field`, the label of the output that the votes on its fields gave.
    assembled: str | None = None

    @classmethod
    def of(cls, task: TaskView, terms: Terms) -> "Row":
        row = cls(task, terms, {}, {}, None)
        if task.result_hash:
            row.current = row._label(task.output, task.result_hash)
        if row.current and not task.answers:
            recomputers = task.verifiers if terms.verify.recomputes else []
            row.labels = dict.fromkeys([task.agent or "", *recomputers], row.current)
        for answer in task.answers:
            label = row._label(answer.output, answer.result_hash)
            if not answer.is_typed:
                row.labels[answer.agent] = label
        if terms.verify.compare.by_field and task.field_agreement:
            best = task.best_answer
            row.assembled = row._label(best.output, best.result_hash) if best else row.current
        return row

    @property
    def votes(self) -> dict[str, str]:
        """The labels, but that an assembled output has the support of its weakest field."""
        if not self.assembled:
            return self.labels
        nearest = sorted(self.labels, key=lambda agent: self.labels[agent] != self.assembled)
        support = min(self.task.field_agreement.values()) * len(nearest)
        return self.labels | dict.fromkeys(nearest[: max(1, int(support + 1e-9))], self.assembled)

    @property
    def id(self) -> str:
        return self.task.id

    def has_answer(self, result_hash: str) -> bool:
        answers = filter(None, [*self.task.answers, self.task.best_answer])
        return any(answer.result_hash == result_hash for answer in answers)

    def frozen(self, label: str) -> Frozen:
        task = self.task
        input_hash = content_hash(canonical(task.input), task.files)
        result_hash = self.options[label].result_hash
        return Frozen(task.id, input_hash, result_hash, task.revision, task.status == "accepted")

    def _label(self, output: Any, result_hash: str) -> str:
        compare = self.terms.verify.compare
        for label, option in self.options.items():
            if option.result_hash == result_hash or compare.agree(option.output, output):
                return label
        label = sha256(canonical(compare.compared_part(output)))[:_LABEL_CHARS]
        self.options[label] = Option(output, result_hash)
        return label
