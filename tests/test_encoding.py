"""The command's output where the system's own encoding is not UTF-8, as in a pipe on Windows."""

import os
import subprocess
import sys


def test_output_is_utf8_whatever_the_code_page(memory):
    memory.remember("I live in Łódź.")
    done = subprocess.run(
        [sys.executable, "-m", "stilltrue.cli", "facts"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert "Łódź" in done.stdout.decode(), done.stderr
