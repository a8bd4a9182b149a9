"""The error for input that an application cannot use."""

from pathlib import Path


class InputError(ValueError):
    """Names the file, the line where one is to blame, the cause and the remedy."""

    def __init__(self, source: Path | str, line: int | None, cause: str, remedy: str) -> None:
        super().__init__(source, line, cause, remedy)

    def __str__(self) -> str:
        source, line, cause, remedy = self.args
        return f"{source}{f':{line}' if line else ''}: {cause}\n{remedy}"


def read_text(path: Path, remedy: str) -> str:
    """A file's text, whatever its line ends. Stray bytes are kept, to fail on their own line if they matter."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}.", remedy) from None
