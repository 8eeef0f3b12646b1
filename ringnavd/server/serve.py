"""Listens at once, and brings the web server up on a thread of its own so that the first heading need not wait."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ringnavd.errors import InputError
from ringnavd.server import limits
from ringnavd.server.listening import advertised
from ringnavd.server.services import Services
from ringnavd.server.settings import ServerSettings
from ringnavd.server.token import ensure_token

STOP_DEADLINE_S = 10.0
LISTEN_ADVICE = {
    errno.EADDRINUSE: "the port is in use. Is ringnavd running already? Stop it, or give another --port",
    errno.EADDRNOTAVAIL: "that is not an address of this machine. Give one that is, or :: for all of them",
    errno.EACCES: "ports under 1024 need root. Give another --port",
}

log = logging.getLogger("ringnavd")


@contextmanager
def serve(settings: ServerSettings, services: Services) -> Iterator[str]:
    """Serves until the block ends, and yields the address to open on this machine. It handles no signals."""
    token = ensure_token(settings.token_path(services.data_dir)) if settings.needs_token else None
    stopping = threading.Event()

    def run(listener: socket.socket) -> None:
        try:
            from ringnavd.server.app import build_app
            from ringnavd.server.transport import run_until

            run_until(stopping, build_app(services, token), listener)
        except Exception as error:
            log.exception("the web server failed")
            services.feed.report("server", f"The web server has stopped: {error}", "error")
            listener.close()

    listener = _listen(settings.host, settings.port)
    port = listener.getsockname()[1]
    with listener, advertised(services.data_dir, settings.host, port):
        thread = threading.Thread(target=run, args=[listener], name="server", daemon=True)
        thread.start()
        try:
            yield settings.local_url(port)
        finally:
            stopping.set()
            thread.join(STOP_DEADLINE_S)


def _listen(host: str, port: int) -> socket.socket:
    dual_stack = host == "::" and socket.has_dualstack_ipv6()
    if host == "::" and not dual_stack:
        host = "0.0.0.0"
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=dual_stack)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        advice = LISTEN_ADVICE.get(getattr(error, "errno", 0), str(error))
        raise InputError(f"cannot listen on {host} port {port}: {advice}") from None
    # Accepted connections inherit these. With little waiting to be sent, a slow viewer skips values rather than
    # queues them. A small SO_SNDBUF would do that too, but it also limits what is in flight, and so a download's speed.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, limits.UNSENT_BYTES)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limits.UNREAD_DEADLINE_S * 1000)
    return listener
