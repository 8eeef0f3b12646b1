"""Which addresses never leave this machine."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether this name or address can only mean the machine itself. Nothing is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
