"""Run the tutorials, and put what they print and draw into their pages.

python docs/site/tutorials.py [PAGE...]
"""

import io
import re
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

TUTORIALS = Path(__file__).resolve().parents[1] / "tutorials"
CODE_AND_OUTPUT = re.compile(r"(```python\n(.*?)```\n)(?:\n```text\n.*?```\n)?", re.DOTALL)


def refresh(page: Path) -> None:
    """A page's picture `NAME.png` is what its code writes to out/NAME.png or out/NAME/curve.png."""
    names: dict[str, Any] = {}

    def run(block: re.Match[str]) -> str:
        with redirect_stdout(io.StringIO()) as printed:
            exec(block[2], names)
        return block[1] + (f"\n```text\n{printed.getvalue()}```\n" if printed.tell() else "")

    with TemporaryDirectory() as folder, chdir(folder):
        text = CODE_AND_OUTPUT.sub(run, page.read_text("utf-8"))
        for name in re.findall(r"\]\(([\w-]+)\.png\)", text):
            (drawn,) = filter(Path.exists, [Path(f"out/{name}.png"), Path(f"out/{name}/curve.png")])
            shutil.copy(drawn, page.with_name(f"{name}.png"))
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for each in sys.argv[1:] or sorted(TUTORIALS.glob("*.md")):
        refresh(Path(each).resolve())
