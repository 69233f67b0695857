"""The private market of `dev` and `run`: Postgres, nats-server, services and agents.

Its public names are listed in `__init__.pyi`.
"""

import lazy_loader

# The command line imports this package for its parts, and never for `run`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
