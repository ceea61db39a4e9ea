"""A checkout as a container job finds it."""

import os
import subprocess

import pytest


def give_away(folder):
    if os.geteuid():
        pytest.skip("only root can give a folder to another user")
    subprocess.run(["chown", "-R", "1001:1001", folder], check=True)
