from .python_call import run as run
