"""The fenced blocks of a manual page, and running them as a reader would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_page(page, folder):
    """Write each block that starts with its file's name, and yield each command with its shown and its real output."""
    shutil.copy(ROOT / "docs" / "guides" / "sample.py", folder)
    environment = os.environ | {
        "UPHELD_ACTOR": "operator",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\S+\.\w+)\n", text):
            (folder / named[1]).write_text(text[named.end() :])
        for entry in re.split(r"(?m)^\$ ", text)[1:] if language == "console" else ():
            line, _, shown = entry.partition("\n")
            result = subprocess.run(["bash", "-c", line], cwd=folder, env=environment, capture_output=True, text=True)
            assert result.returncode in (0, 3) and not result.stderr, (line, result.stderr)
            yield line, shown, result.stdout
