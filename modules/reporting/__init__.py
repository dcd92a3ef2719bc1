"""What every experiment's report shares: results.json, one self-contained HTML page, and the style of its figures."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
