"""Where fonts come from. Never from the machine, so that every worker gives the same bytes."""

import os
from pathlib import Path

FAMILY = "Source Sans Pro"
SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")


def font_folders() -> tuple[str, ...]:
    """List pdfjob's font folder, and the one that an administrator adds for fonts too large for a ConfigMap."""
    added = os.environ.get("PDFJOB_FONT_DIR")
    return str(Path(__file__).with_name("fonts")), *([added] if added else [])
