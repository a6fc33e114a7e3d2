"""Compressed files. The limit on a file's size holds for what they unpack to."""

import io
import re
from typing import IO

from wheeler.data.limits import check_limit
from wheeler.errors import InputError

ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".zip")
ZIP = b"PK\x03\x04"
_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY&SY",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "xz": rb"\xfd7zXZ\x00",
}
_OF_WORKBOOKS = {"[Content_Types].xml", "mimetype"}
_BLOCK = 2**24


def unpacked(content: bytes, name: str) -> bytes:
    """What a compressed file holds. Any other file, and a workbook, is returned as it is."""
    kind = next((kind for kind, magic in _MAGIC.items() if re.match(magic, content)), None)
    if kind is None and not content.startswith(ZIP):
        return content
    import lzma
    import zipfile
    import zlib

    import pyarrow as pa

    owner = f"{name}, unpacked,"
    try:
        if kind == "xz":
            return _all_of(lzma.open(io.BytesIO(content)), owner)
        if kind:
            return _all_of(pa.input_stream(pa.py_buffer(content), kind), owner)
        archive = zipfile.ZipFile(io.BytesIO(content))
        check_limit("bytes", sum(member.file_size for member in archive.infolist()), owner)
        if _OF_WORKBOOKS & set(archive.namelist()):
            return content
        files = [each for each in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", each)]
        if len(files) != 1:
            raise InputError(
                f"{name} is an archive of {len(files)} files. Unpack it, and name those to read."
            )
        return _all_of(archive.open(files[0]), owner)
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} cannot be unpacked ({error}). Save it again.") from None


def _all_of(stream: IO[bytes], owner: str) -> bytes:
    whole = io.BytesIO()
    while block := stream.read(_BLOCK):
        check_limit("bytes", whole.tell() + len(block), owner)
        whole.write(block)
    return whole.getvalue()
