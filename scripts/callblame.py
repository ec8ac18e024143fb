"""Loads callblame.so into uftrace: uftrace script -S callblame.py [-d DIR] [-- --top 5]"""

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

# From this file's folder. `make install` rewrites the next line.
PLUGIN = "../build/callblame.so"

_path = os.path.join(os.path.dirname(os.path.realpath(__file__)), PLUGIN)
_loader = ExtensionFileLoader("_callblame", _path)
try:
    _module = _loader.create_module(ModuleSpec("_callblame", _loader, origin=_path))
except ImportError as error:
    print(f"callblame: {error}; build it with `make`, or install it again", file=sys.stderr)
    sys.exit(2)

# The module has no uftrace_exit unless a report needs time.
globals().update((name, call) for name, call in vars(_module).items() if name.startswith("uftrace_"))
