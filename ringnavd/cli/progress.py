"""Progress bars, which show only on a terminal, and messages that do not tear them."""

import sys
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm


def progress_bar(total: int | None, label: str = "", hidden: bool = False, **look: Any) -> "tqdm[NoReturn]":
    """Counts frames, and is wiped at the end of its `with` block."""
    from tqdm import tqdm

    look.setdefault("unit", " frames")
    return tqdm(desc=label, total=total, miniters=1, leave=False, disable=hidden or None, **look)


def say(message: str) -> None:
    from tqdm import tqdm

    from ringnavd.common.text import printable

    tqdm.write(printable(message), sys.stderr)
