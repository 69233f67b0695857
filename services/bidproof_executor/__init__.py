"""The executor: runs one agent's handlers, on the agent's own machine.

Its public names are listed in `__init__.pyi`.
"""

import lazy_loader

# A process that only loads an agent, or runs its handlers, needs no bus.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
