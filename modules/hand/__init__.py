"""Robot hands: profiles, the commander, the drivers, the simulated hand and serial boards."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
