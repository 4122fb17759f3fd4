"""For tests that kill a run, or confine one."""

import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except sqlite3.OperationalError:
            pass  # the store is not there yet
        time.sleep(0.05)
    pytest.fail("it did not happen in time")


def descendants(pid):
    children = [int(n) for file in Path(f"/proc/{pid}/task").glob("*/children") for n in file.read_text().split()]
    return children + [later for child in children for later in descendants(child)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def namespaces(*kinds):
    """The words that run a command in new namespaces. Skips the test where they cannot be made."""
    words = ["unshare", "--map-root-user", *kinds]
    if not shutil.which("unshare") or subprocess.run([*words, "true"], capture_output=True).returncode != 0:
        pytest.skip(f"needs `{' '.join(words)}`, which this machine does not allow")
    return words
