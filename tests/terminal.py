"""Runs a command on a terminal, as a person would."""

import os
import pty
import subprocess
import termios
from contextlib import suppress


def start_on_a_terminal(command, **options):
    """Returns the process, and an iterator of what it shows, which ends when it does."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    process = subprocess.Popen(command, stdout=terminal, stderr=terminal, **options)
    os.close(terminal)

    def shown():
        with suppress(OSError):  # how Linux says that the other end has closed
            while text := os.read(screen, 1 << 16):
                yield text.decode(errors="replace")
        os.close(screen)

    return process, shown()
