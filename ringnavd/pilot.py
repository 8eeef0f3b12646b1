"""For a pilot's script that holds the radio of a Crazyflie with an AI-deck. See docs/ai-deck.md."""

import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Self

from ringnavd.config import load_config
from ringnavd.daemon.service import Daemon
from ringnavd.links.crazyflie.connection import Crazyflie


class DeckDaemon(Daemon):
    """Inside `with`, does all that `ringnavd run --source deck` does, over `cf`, which it never opens or closes.

    `config` is the daemon's TOML file, and the other arguments override it. Leave the `with` before closing the link.
    """

    def __init__(
        self,
        cf: Crazyflie,
        *,
        forward: bool | None = None,
        host: str | None = None,
        port: int | None = None,
        data_dir: Path | str | None = None,
        config: Path | str | None = None,
    ) -> None:
        options = {"links.forward": forward, "server.host": host, "server.port": port, "data_dir": data_dir}
        super().__init__(load_config(Path(config) if config else None, options | {"source": "deck"}), cf=cf)
        self.url = ""  # the dashboard's, once inside the `with`
        self._stopping = threading.Event()
        self._started: Future[str] = Future()
        self._thread = threading.Thread(target=self._run, name="ringnavd", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self.url = self._started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        try:
            self.run(lambda: "the script" if self._stopping.is_set() else None, self._started.set_result)
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
