"""Where in the user's input something was written."""

from bayplan.model.frozen import Value


class Source(Value, frozen=True):
    file: str | None = None
    """As the user named it; `<stdin>`; or None for what came from an option or was assumed."""
    line: int | None = None
    """From 1."""

    def __str__(self) -> str:
        if self.file is None:
            return ""
        return self.file if self.line is None else f"{self.file}:{self.line}"


NOWHERE = Source()
