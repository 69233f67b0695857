"""Certifies a submission with the client's own verbs. The truth reviews, unless a test does."""

from bidproof.certificates.progress import progress_of
from bidproof.certificates.records import AttemptPlan, Frozen, digest_of
from bidproof.certificates.requests import RowVerdict
from bidproof.client.certificate_audit import CertificateAuditor
from bidproof.client.certification import CertificationVerbs
from bidproof.errors import from_refusal
from bidproof.proofs.messages import StoredEntry
from bidproof.protocol.replies import Refusal
from simulation.agents import truth
from simulation.database import finish

_MOST_SECONDS, _STEP_SECONDS = 200, 0.05


class Certifier:
    """Nothing here waits for real I/O, so `finish` runs any of its verbs."""

    def __init__(self, world, requester, submission, sender=None):
        self._world = world
        self._sender = sender or requester
        self._whose = requester, submission
        self.verbs = CertificationVerbs(self._send, submission, requester)

    def tasks(self):
        query = """SELECT * FROM tasks JOIN specs USING (number)
            WHERE requester = $1 AND submission = $2 ORDER BY number"""
        return {task["id"]: task for task in self._world.ledger.rows(query, *self._whose)}

    def row(self, id):
        """With the first answer that it got, if any."""
        task = self.tasks()[id]
        query = """SELECT result_hash FROM answers
            WHERE task = $1 AND place >= $2 AND kind <> 'review' ORDER BY place"""
        given = self._world.ledger.rows(query, task["number"], task["answers_from"])
        answer = given[0][0] if given else "none"
        return Frozen(id, task["input_hash"], answer, task["revision"], was_accepted=False)

    def open(self, goal, rows, /, **counts):
        finish(self.verbs.aim(goal))
        kept = finish(self.verbs.get())
        counts = {"rows": len(rows), "frozen": len(rows), "sample": 0, "likely_reviews": 0} | counts
        plan = AttemptPlan(goal=goal, digest=digest_of(kept.salt, rows), **counts)
        finish(self.verbs.open_attempt(len(kept.attempts) + 1, plan, rows))

    def progress(self):
        kept = finish(self.verbs.get())
        logged, attempt = kept.last_certifying()
        rows = finish(self.verbs.frozen(attempt.number))
        return progress_of(logged.entry, rows, finish(self.verbs.reviews(kept.reviews)))

    def review(self, rows, output=truth):
        finish(self.verbs.review([RowVerdict(id=row.id, output=output(row.id)) for row in rows]))

    def review_all_that_is_asked(self):
        while rows := self.progress().to_review:
            self.review(rows)

    def let_stand(self, rows):
        finish(self.verbs.let_stand({row.id: row.result_hash for row in rows}))

    def findings(self):
        """What an audit finds wrong with any certification."""
        found = _Findings()
        admin = Certifier(self._world, "admin", "")
        auditor = CertificateAuditor(admin._send, found)
        for index, entry in self._world.ledger.rows("SELECT index, entry FROM log ORDER BY index"):
            finish(auditor.take(StoredEntry(index=index, entry=entry, nodes="")))
        finish(auditor.finish())
        return found

    async def _send(self, verb, request, _):
        world, ledger = self._world, self._world.replicas["ledger"]
        if verb in ledger.service.queries:
            return ledger.query(self._sender, verb, request)
        replies = []
        world.ask(self._sender, verb, request.to_json(), then=replies.append)
        for _ in range(int(_MOST_SECONDS / _STEP_SECONDS)):
            if replies:
                break
            world.network.run_for(_STEP_SECONDS)
        if isinstance(replies[0], Refusal):
            raise from_refusal(**vars(replies[0].error))
        return replies[0]


class _Findings(list):
    def find(self, message, index=None):
        self.append(message)
