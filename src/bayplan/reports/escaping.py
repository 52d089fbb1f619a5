"""Users' text stays text: nothing in a name or a label may drive the terminal."""


def printable(text: str) -> str:
    """Writes out control and direction characters, so that ESC is shown as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
