"""Tables in and out: the one reader that every part shares, files that grow row by row, InputFile and OutputFile."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
