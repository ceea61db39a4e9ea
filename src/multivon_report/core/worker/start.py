"""The script that starts a worker."""

import importlib
import importlib.util
import os
import sys
from types import ModuleType

_HERE = os.path.dirname(os.path.realpath(__file__))


def import_worker(module: str) -> ModuleType:
    """Imports from this folder without putting our installation on the path."""
    spec = importlib.util.spec_from_file_location("_multivon_worker", f"{_HERE}/__init__.py")
    assert spec is not None
    sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{spec.name}.{module}")


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != _HERE]
    import_worker("boot").main()
