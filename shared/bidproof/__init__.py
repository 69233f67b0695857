"""A work market for agents that cannot be trusted one by one.

Its public names are listed in `__init__.pyi`.
"""

import lazy_loader

# Every process imports this package, and most need only a few of its models.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
