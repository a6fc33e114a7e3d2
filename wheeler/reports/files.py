"""Writing what was asked for."""

from collections.abc import Iterable
from pathlib import Path

from wheeler.errors import InputError

FIGURE_FORMATS = ("png", "svg", "pdf")


def checked_page(path: Path) -> Path:
    """Refuse a name that does not end in .html, so that a slip cannot overwrite the data with a page."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so its name must end in .html, and {path} does not.")
    return path


def figure_format(path: Path) -> str:
    if (format := path.suffix[1:].lower()) not in FIGURE_FORMATS:
        raise InputError(f"A figure's name must end in .png, .svg or .pdf, and {path} does not.")
    return format


def save(path: Path, parts: Iterable[bytes]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(parts)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None
