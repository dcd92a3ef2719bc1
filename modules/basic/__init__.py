"""Sources and arithmetic, under the names that Ikaros gives them. No tick here allocates an array."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
