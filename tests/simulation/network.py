"""The clock, and a bus that loses, repeats and delays messages, and so reorders them."""

import heapq
import itertools

START = 2_000_000_000.0
LONGEST_DELAY_SECONDS = 4


class Network:
    def __init__(self, random):
        self.random = random
        self.now = START
        self.is_stormy = True
        self.keeps_order = False
        self._lost = random.choice([0, 0.02, 0.15])
        self._repeated = random.choice([0, 0.05, 0.3])
        self._delayed = random.choice([0, 0.05, 0.2])
        self._agenda = []
        self._order = itertools.count()

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action, arguments))

    def strikes(self, chance):
        """Whether a fault happens. None does once the storm is over."""
        return self.is_stormy and self.random.random() < chance

    def carry(self, deliver, *message):
        if self.keeps_order:
            self.after(0.002, deliver, *message)
            return
        for _ in range(1 + self.strikes(self._repeated)):
            if not self.strikes(self._lost):
                longest = LONGEST_DELAY_SECONDS if self.strikes(self._delayed) else 0.02
                self.after(self.random.uniform(0, longest), deliver, *message)

    def run_for(self, seconds):
        end = self.now + seconds
        while self._agenda and self._agenda[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(self._agenda)
            action(*arguments)
        self.now = end
