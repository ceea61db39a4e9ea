"""Python runs this at the start of each process that a suite or its preparation starts."""

import os
import sys


def _join_the_side() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    if sys.version_info[:2] >= (3, 10) and "MULTIVON_REPORT_TREE" in os.environ:
        import runpy

        start = runpy.run_path(os.path.join(os.path.dirname(here), "start.py"))
        start["import_worker"]("children").join()
    # The installation may have a sitecustomize of its own, which ours has pushed aside.
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


_join_the_side()
