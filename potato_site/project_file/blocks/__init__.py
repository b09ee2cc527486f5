"""Each module here holds one `Block`, which owns some top-level keys. A new module is found by itself."""

import pkgutil
from functools import cache
from importlib import import_module

from potato_site.project_file.block import Block


@cache
def all_blocks() -> list[type[Block]]:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    found = [block for block in Block.__subclasses__() if block.__module__.startswith(__name__)]
    return sorted(found, key=lambda block: (block.order, block.__name__))
