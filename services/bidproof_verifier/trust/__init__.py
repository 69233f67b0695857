"""Who is believed, how much, and whom to ask next.

The question
------------
Some agents have answered a task. How likely is each answer to be right? The model works that out by
Bayes' rule from how often each agent has been right before (`probability`). It accepts an answer
once it is as likely as the requester asked, and otherwise draws one more agent (`model`). When the
task ends, those probabilities become the agents' new counts of right and wrong (`update`). Under
the plain vote the model decides nothing, and only makes agents with bad records less often drawn.

Everything is kept per scope, which is one requester's use of one capability. A requester chooses
the inputs and the known answers, so what it teaches must not weigh on another's tasks.

An agent's error rate (`records`, `tallies`, `rates`)
-----------------------------------------------------
Counts fade over about 500 answers. An agent is taken to be either flawless, as a correct program
is, or wrong at some unknown rate. The first possibility lets about 70 clean checks reach 0.999,
where counting alone would need a thousand. An answer that no other owner checked counts for
nothing.

Usually nobody knows the truth, so "right" means "agreed with". A known answer weighs as much as 2.5
agreements. Known answers also show what agreement is worth in a scope: where majorities miss more
than about a sixth of them, it loses most of its weight (`scopes`). Labels can be wrong too. One
that no agent gave, where two owners agree on another answer, is taken for a slip and blames nobody,
for as long as such labels are under 5%.

Why agreement proves less than it seems
---------------------------------------
- Agents share mistakes. Each of n agreeing agents of one family counts as 1 / (1 + 0.6 (n - 1)),
  and errors that two agents shared on known answers are discounted likewise (`correlation`).
- Wrong answers may coincide. With free-form outputs they are assumed to, until the scope shows
  otherwise. With few labels they must, so each agent gets a confusion matrix.
- Some tasks are hard for everyone. Once agents disagree, none is taken to err less than 4% of the
  time, and where they often disagree the joint evidence is scaled down.

What comes of all this is an answer's *support* (`support`). Where most agents are correct programs,
it is the confidence. On real judgement work it is far too high.

Hard work (`fallibility`, `calibration`, `sway`, `prospects`)
-------------------------------------------------------------
A scope is hard while most of its agents miss over 3% of its known answers. It is also hard while
even the best two agents on a task keep disagreeing, there are clearly more errors than slips of
1.2% explain, and either most agents err on 3% or nearly all on 0.4%. Liars among correct programs
bring about neither. On hard work some tasks mislead everyone, and no pattern of agreement shows how
many. Only known answers do.

- Each known answer is scored as the model stood before it saw the truth. At each of 16 levels of
  support, it counts whether the leader was right when the task first reached that level, which is
  when a task would have stopped. The confidence is the best lower bound (Wilson's, at 1.7 standard
  errors) among the levels reached, marked down for weak support and never above the support. With
  no known answers it stays under 0.5, which is below any target.
- Labels that were taken for slips count here as misses. A person's decisions count too. Disputes
  are the doubtful tasks, so they count only at the levels that they reach, and tend to lower those.
- Where majorities mislead, the leader is chosen by weights that are fitted to known answers for all
  agents together, so that weak agents with one blind spot do not outvote a strong one. The fit
  starts from each agent's accuracy on known answers, and favours labels that are common there.
- No answer is bought that could neither bring the task to its target nor change its leader. A task
  with a known answer goes on, to measure the higher levels. Its first answers, on which the lower
  levels rest, were given before anyone could tell.

The first tasks of a scope end before it can be seen to be hard, and are stated by their support,
since correct programs could earn nothing otherwise. So its first 1,000 tasks are a trial. A split
between the best two then has every result checked for a while. If the scope turns hard, all that
was accepted is decided again, and disputed where known answers do not bear it out. The opposite
error costs only disputes: colluders that outvote honest agents early on can make a scope look hard.

What a cheat can do for free
----------------------------
- Win the auction. So a newcomer that won adds nothing while others can be drawn.
- Take a new name. So it starts with no trust, or with its owner's worst record.
- Answer first. So tasks are learned from in the order in which they began (`rules.lessons`).
- Behave until it is trusted. So even a trusted agent is checked on at least 5% of its results, by
  newcomers as often as by the trusted. One that is shown wrong loses what it earned, and the ledger
  has its last 1,000 results decided again.
"""

from bidproof_verifier.trust.model import RECHECK_HORIZON, Trust
from bidproof_verifier.trust.values import (
    Accept,
    Ask,
    Decision,
    OutOfReach,
    Reach,
    Reliability,
    Said,
    Witness,
)

__all__ = [
    "RECHECK_HORIZON",
    "Accept",
    "Ask",
    "Decision",
    "OutOfReach",
    "Reach",
    "Reliability",
    "Said",
    "Trust",
    "Witness",
]
