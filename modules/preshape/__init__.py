"""Preshaping from vision (Uno, Fukumura, Suzuki and Kawato 1992): from an object's image to a hand shape."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
