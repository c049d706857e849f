"""Lets Plait's stand-ins for the vendor's packages give way to the real ones."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def give_way_to_vendor(name: str) -> None:
    """While the stand-in `name` is imported, replaces it with any other package of that name."""
    for folder in sys.path:
        if Path(folder).name == "_vendor_names":
            continue
        spec = importlib.machinery.PathFinder.find_spec(name, [folder])
        # A mere folder of that name has no origin.
        if spec is not None and spec.origin is not None and spec.loader is not None:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
            return
