"""Whether a side has kept to its own checkout."""

from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.worker import protocol


def check_isolation(files: protocol.FilesUsed, checkout: Checkout) -> str:
    """Why the side's results cannot be trusted, if they cannot."""
    if files.installed_copies:
        return (
            f"it imported an installed copy of the project, {files.installed_copies[0]}, "
            "which is the same for both sides. Install the project with pip install -e"
        )
    changed_files = [name for name in files.head_files if name in checkout.changed]
    if borrowed := [*files.head_modules, *changed_files]:
        return (
            f"it loaded {borrowed[0]} from the head's checkout. Find files relative to "
            "__file__ or to the working directory"
        )
    return ""
