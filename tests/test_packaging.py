"""What a wheel and a source install depend on. scripts/check_install.py runs the installs themselves."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def configure(folder, *options, **variables):
    command = ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *options]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode != 0
    return re.search(r"apt-get install (.+)", result.stderr)[1].split()


def test_without_a_compiler_the_message_names_packages_that_setup_installs(tmp_path):
    packages = configure(tmp_path, CXX="no-such-compiler")
    in_setup = re.findall(r"[\w.+-]+", (ROOT / "scripts/setup.sh").read_text())
    assert {"g++", "libseccomp-dev"} <= set(packages) <= set(in_setup)


def test_the_message_names_only_what_is_missing(tmp_path):
    hidden = ["-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY", f"-DCMAKE_FIND_ROOT_PATH={tmp_path}"]
    packages = set(configure(tmp_path, *hidden))
    assert {"libarchive-dev", "libseccomp-dev"} <= packages
    assert not {"g++", "libfmt-dev"} & packages


@pytest.mark.skipif(platform.libc_ver()[1] != "2.36", reason="wheels for others are built on Debian 12")
@pytest.mark.parametrize("binary", ["bin/kettlecorn", "lib/libkettlecorn.so"])
def test_a_binary_needs_no_newer_glibc_than_ubuntu_22_04_has(binary):
    symbols = subprocess.check_output(["objdump", "--dynamic-syms", ROOT / "python/kettlecorn" / binary], text=True)
    needed = re.findall(r"\(GLIBC_2\.(\d+)\)\s+(\w+)", symbols)
    assert needed
    assert [name for minor, name in needed if int(minor) > 35] == []
