"""A checksum inside a file, by which a lone picture or manifest shows that ATSS wrote it and nobody changed it."""

import re
import struct
import zlib

from atss.storage.files import digest

PNG, JPEG = b"\x89PNG", b"\xff\xd8"
MARK = "As ATSS wrote it: "
BLANK = MARK + "0" * len(digest())  # for a field of a format that has no comments
FILLED = re.compile(MARK.encode() + b"[0-9a-f]{%d}" % len(digest()))
WITH_FIELDS = (b"{", b"SQLite format 3")


def png_chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(content, zlib.crc32(kind)))


def _seal_for(content: bytes) -> tuple[bytes, int]:
    """A comment in the file's own format, and how many bytes must come after it."""
    checksum = digest(content).encode()
    if content.startswith(PNG):
        return png_chunk(b"tEXt", b"atss\0" + checksum), 12
    if content.startswith(JPEG):
        comment = b"atss " + checksum
        return b"\xff\xfe" + struct.pack(">H", len(comment) + 2) + comment, 2
    return b"# " + MARK.encode() + checksum + b"\n", 0


def sealed(content: bytes) -> bytes:
    """`content` is a PNG, a JPEG, text in which # starts a comment, or JSON or a GeoPackage that holds BLANK."""
    if content.startswith(WITH_FIELDS):
        return content.replace(BLANK.encode(), (MARK + digest(content)).encode())
    seal, after = _seal_for(content)
    end = len(content) - after
    return content[:end] + seal + content[end:]


def is_sealed(content: bytes) -> bool:
    if content.startswith(WITH_FIELDS):
        blank, fields = FILLED.subn(BLANK.encode(), content)
        return fields > 0 and sealed(blank) == content
    seal, after = _seal_for(content[: len(PNG)])  # its size depends on the format alone
    end = len(content) - after
    return sealed(content[: end - len(seal)] + content[end:]) == content
