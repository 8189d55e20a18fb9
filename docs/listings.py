"""Copies code from the examples and headers into the docs. With --check, fails if any copy is out of date.

A code block after `<!-- examples/FILE -->` or `<!-- include/FILE -->` holds that file's lines
from `// listing` to `// end`.
"""

import re
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"(<!-- ((?:examples|include)/\S+) -->\n```cpp\n).*?^```$", re.S | re.M)
LISTING = re.compile(r"// listing\n(.*?)^ *// end$", re.S | re.M)


def render_code_block(block: re.Match[str]) -> str:
    """Returns the CODE_BLOCK match `block` with the current listing of its example."""
    listing = LISTING.search((ROOT / block[2]).read_text("utf-8"))
    if listing is None:
        sys.exit(f"listings.py: {block[2]} must contain `// listing` and `// end`")
    return block[1] + textwrap.dedent(listing[1]) + "```"


def main() -> None:
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        old_text = page.read_text("utf-8")
        new_text = CODE_BLOCK.sub(render_code_block, old_text)
        if new_text == old_text:
            continue
        if "--check" in sys.argv:
            sys.exit(f"listings.py: a listing in {page.name} is out of date; run python3 docs/listings.py")
        temporary_path = page.with_suffix(".new")
        temporary_path.write_text(new_text, "utf-8")
        temporary_path.replace(page)


if __name__ == "__main__":
    main()
