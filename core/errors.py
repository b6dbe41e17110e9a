"""The one error that means "fix your input" rather than "fix parsegym"."""

from os import PathLike


class InputError(ValueError):
    """Bad input. Its text is ``file:line: cause``, less the parts that are not known."""

    def __init__(
        self, cause: str, file: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, file, line)
        self.cause = cause
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.cause}" if place else self.cause
