"""A real Slurm cluster in containers, driven from Python.

The public names are those in __init__.pyi. They load on first use, so importing this is cheap.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
