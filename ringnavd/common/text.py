"""Text that comes from a user, a device or a file."""


def printable(text: object) -> str:
    """With nothing left that a terminal would obey, or that would break a line."""
    return "".join(character if character.isprintable() else " " for character in str(text))
