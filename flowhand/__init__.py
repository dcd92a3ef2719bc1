"""A modular dataflow framework for robot-hand and brain-model research.

The public names are listed in __init__.pyi and imported on first use, so that the command line starts at once.
"""

import os

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# In a checkout, modules/ and graphs/ lie beside this package rather than inside it.
if not os.path.isdir(os.path.join(__path__[0], "modules")):
    __path__.append(os.path.dirname(__path__[0]))
