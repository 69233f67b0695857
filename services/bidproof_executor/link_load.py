"""What one capability's jobs ask of the agent's link, which may be far slower than its handler."""

import math

from bidproof.protocol.limits import KIB

# An award that takes longer than this to cross the link is sent again, and so delays the next.
_LATELY_SECONDS = 1
# What even a poor link carries in that time.
_ALWAYS_BYTES = 32 * KIB
_NEWEST_WEIGHT = 0.2


class Traffic:
    def __init__(self) -> None:
        self._bytes_per_job = 0.0
        self._jobs_lately = 0.0
        self._noted_at = 0.0

    def note(self, size: float, now: float, jobs: int = 1) -> None:
        """Count finished jobs, with all the bytes that came and went for each."""
        usual = self._bytes_per_job or size
        self._bytes_per_job = size + (1 - _NEWEST_WEIGHT) ** jobs * (usual - size)
        fading = math.exp((self._noted_at - now) / _LATELY_SECONDS)
        self._jobs_lately = self._jobs_lately * fading + jobs
        self._noted_at = now

    def longest_queue(self) -> int:
        """How many more jobs the link is known to carry soon. A power of two, like any queue."""
        if not self._bytes_per_job:
            return 0
        jobs = int(max(_ALWAYS_BYTES / self._bytes_per_job, self._jobs_lately - 1))
        return 1 << jobs.bit_length() >> 1
