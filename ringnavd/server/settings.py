"""The [server] section of the configuration."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from ringnavd.common.loopback import is_loopback
from ringnavd.common.option_files import Section


class ServerSettings(Section):
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"  # "::" is every address, IPv4 and IPv6
    port: Annotated[int, Field(ge=0, le=65535)] = 8360  # 0 takes a free one
    token_file: Path | None = None  # `token` in the data folder unless given
    token_on_loopback: bool = False  # for a shared machine, or behind a reverse proxy

    @property
    def needs_token(self) -> bool:
        """Decided by where the server listens, not by who connects: a proxy or a tunnel also comes from loopback."""
        return self.token_on_loopback or not is_loopback(self.host)

    def token_path(self, data_dir: Path) -> Path:
        return self.token_file or data_dir / "token"

    def local_url(self, port: int | None = None) -> str:
        """Where a program on this machine reaches the server."""
        host = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{port or self.port}"
