"""A process that imports this, and each of its forks, ends once its `atexit` functions have run.

Python would go on to free every object, which in a fork copies every page. It is not for agents,
whose own code may leave a file for Python to flush.
"""

import atexit
import os

atexit.register(os._exit, 0)  # a fork server tells nobody its children's status
