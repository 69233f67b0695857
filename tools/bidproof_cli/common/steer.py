"""What the commands that change a whole submission have in common."""

from collections.abc import Awaitable, Callable

from bidproof.batch.bill import standing
from bidproof.client.client import Client
from bidproof.client.submission import Submission
from bidproof.errors import Forbidden, NotFound
from bidproof.protocol.submissions import SubmissionView
from bidproof_cli.common.connection import with_client
from bidproof_cli.output.terminal import echo_json, echo_lines


def steer(
    name: str, change: Callable[[Submission], Awaitable[SubmissionView]], as_json: bool
) -> None:
    """Change a submission that exists, and show it as it then is."""

    async def changed(client: Client) -> SubmissionView:
        submission = client.submission(name)
        try:
            found = await submission.get()  # or a limit on a mistyped name would seem to hold
        except NotFound as error:
            raise NotFound(f"{error}; `bidproof submissions` lists yours") from None
        if found.name != name:
            raise Forbidden(f"only {found.requester} can change it, by the name {found.name!r}")
        return await change(submission)

    view = with_client(changed)
    if as_json:
        echo_json(view)
    else:
        echo_lines(standing(view))
