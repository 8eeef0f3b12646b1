"""How much the server takes from its clients. Each limit is far above what a roomful of dashboards needs."""

import time

MAX_CONNECTIONS = 256
MAX_CONNECTIONS_PER_ADDRESS = 160
MAX_WEBSOCKETS = 128
MAX_DOWNLOADS = 4
MAX_HEADER_BYTES = 32_768
MAX_BODY_BYTES = 16_384
MAX_MESSAGE_BYTES = 1024
REQUEST_DEADLINE_S = 10.0
UNREAD_DEADLINE_S = 30
UNSENT_BYTES = 32_768
REQUESTS_PER_S = 100
REQUEST_BURST = 1000
REMEMBERED_ADDRESSES = 1024


class RequestBudget:
    """A token bucket for each address."""

    def __init__(self) -> None:
        self._full_again_s: dict[str, float] = {}

    def spend(self, address: str) -> bool:
        """False if this address has asked too often."""
        now_s = time.monotonic()
        full_again_s = max(now_s, self._full_again_s.pop(address, now_s))
        allowed = full_again_s - now_s < REQUEST_BURST / REQUESTS_PER_S
        self._full_again_s[address] = full_again_s + allowed / REQUESTS_PER_S
        if len(self._full_again_s) > REMEMBERED_ADDRESSES:
            del self._full_again_s[next(iter(self._full_again_s))]
        return allowed
