from .conditions import until as until
from .faulty import FaultyAgent as FaultyAgent
from .faulty import crashing as crashing
from .faulty import lying as lying
from .faulty import silent as silent
from .faulty import slow as slow
from .market import Market as Market
from .market import RunningAgent as RunningAgent
