"""Self-organizing networks. Each class is both a module for a graph and an estimator that needs no graph."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
