"""When a row of a batch is done again, its new task takes over from the old one."""

from bidproof.market.messages import Earlier
from bidproof.protocol.batch_rows import SUPERSEDED, Supersede
from bidproof.protocol.replies import Done
from bidproof.protocol.views import TaskError
from bidproof.runtime.core.step import Request, Step
from bidproof_ledger.rows.tasks import TaskRecord
from bidproof_ledger.rules.tasks import early_stop, outcomes
from bidproof_ledger.rules.tasks.lifecycle import set_superseded
from bidproof_ledger.state import LedgerState

_CHANGED = TaskError(failure_class=SUPERSEDED, message="its row has changed, or is gone")


def on_supersede(state: LedgerState, step: Step, request: Request[Supersede]) -> Done:
    for id in request.body.ids:
        if task := state.by_id.get((request.sender.name, id)):
            outcomes.cancel(state, step, task, _CHANGED)
            set_superseded(state, task, True)
    for id in request.body.restore:
        if task := state.by_id.get((request.sender.name, id)):
            set_superseded(state, task, False)
    return Done()


def take_over(state: LedgerState, task: TaskRecord) -> None:
    """Ask the same agents in the same order: they hold answers, and colluders get no new draw."""
    reuse = task.terms.reuse
    old = state.by_id.get((task.requester, reuse.replaces)) if reuse and reuse.replaces else None
    if not old or old is task or old.capability != task.capability:
        return
    task.earlier_approval = old.last_approval
    before = old.earlier or Earlier(drawn=[], answered=[], paid=[])
    drawn = [state.principals[agent].owner for agent in old.verifiers]
    answered = {*before.answered, *old.verifiers, *filter(None, [old.agent])}
    task.earlier = Earlier(
        drawn=list(dict.fromkeys([*drawn, *before.drawn])),
        # A new known answer has something to teach about the old answers too.
        answered=sorted(answered) if old.terms.expected == task.terms.expected else [],
        paid=sorted({*before.paid, *old.earned}),
    )
    task.favoured = [old.owner] if old.owner and old.status != "failed" else old.favoured
    if old.basis == "known" and old.bid:  # its result may be the requester's own
        task.favoured = [state.principals[old.bid.agent].owner]
    if old.submission == task.submission:
        early_stop.note_replaced(state, old)
