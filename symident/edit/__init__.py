"""The live page: a model's text, its picture and its verdict, side by side as one types.

`server` guards the routes, `files` saves the one file, and `pool` keeps the `worker` processes
that run the `jobs`. The page, in static/, holds the text and sends it with each request.
"""

import os
import threading
import webbrowser
from collections.abc import Callable
from typing import TYPE_CHECKING

from symident.extras import need

if TYPE_CHECKING:
    from symident.api import Model

__all__ = ["serve"]


def serve(
    model: "Model | str | os.PathLike[str] | None" = None,
    *,
    port: int = 0,
    browser: bool = True,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve the live page on this machine, until Ctrl-C or a notebook's interrupt.

    Parameters
    ----------
    model : Model, str or path, optional
        A model file, which need not exist yet, and which the page can save. Anything else that
        `load` reads, or a `Model`, is only a start, and the page offers a download.
    port : int
        With 0, any free one.
    browser : bool
        Whether to open the page.
    announce : callable
        Called with the page's address.
    """
    for package in ("starlette", "uvicorn"):
        need(package, "edit", "The live page")
    from symident.edit import files, server

    def on_ready(address: str) -> None:
        announce(address)
        if browser:  # A browser in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    server.run(files.opened(model), port, on_ready)
