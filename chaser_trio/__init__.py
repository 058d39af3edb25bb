"""A polite web crawler on Trio and asyncio that loses nothing when it is killed.

`__init__.pyi` lists the public names, for type checkers and for the loader here. Each is imported
on first use, so that a command pays only for what it touches.
"""

import lazy_loader

from chaser_trio.version import VERSION

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = VERSION
