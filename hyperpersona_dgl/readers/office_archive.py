"""Open the ZIP archive of a Word or Excel file."""

import io
import zipfile
from pathlib import Path

from hyperpersona_dgl.readers.limits import check_limit

# Strict Open XML differs from the usual, transitional format in its namespaces, which the parsing libraries lack.
_STRICT_PREFIX = b"http://purl.oclc.org/ooxml/"
_TRANSITIONAL_PREFIX = b"http://schemas.openxmlformats.org/"
_STRICT_VOCABULARIES = (b"spreadsheetml", b"wordprocessingml", b"officeDocument", b"drawingml")
_ROOT_RELATIONSHIPS = "_rels/.rels"
_BLOCK_SIZE = 1 << 20  # bytes per read when counting nodes; it bounds the memory used


def open_office_archive(path: Path) -> io.BytesIO:
    """Return the archive at `path` in the transitional format, after checking its unpacked size."""
    with zipfile.ZipFile(path) as archive:
        check_limit(sum(member.file_size for member in archive.infolist()), "bytes when unpacked", str(path))
        with archive.open(_ROOT_RELATIONSHIPS) as relationships:
            is_strict = _STRICT_PREFIX in relationships.read(_BLOCK_SIZE)
        return _convert_strict_archive(archive) if is_strict else io.BytesIO(path.read_bytes())


def _convert_strict_archive(archive: zipfile.ZipFile) -> io.BytesIO:
    """Return a copy of `archive` with transitional namespaces."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as converted_archive:
        for name in archive.namelist():
            content = archive.read(name)
            for vocabulary in _STRICT_VOCABULARIES:
                content = content.replace(_STRICT_PREFIX + vocabulary, _TRANSITIONAL_PREFIX + vocabulary + b"/2006")
            converted_archive.writestr(name, content)
    return stream


def check_markup_size(path: Path) -> None:
    """Raise a `LimitError` if the archive's XML would be too large in memory as a tree. Images do not count."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if "/media/" not in member.filename]
        check_limit(sum(member.file_size for member in members), "bytes of text when unpacked", str(path))
        node_count = 0
        for member in members:
            with archive.open(member) as stream:
                while block := stream.read(_BLOCK_SIZE):
                    node_count += block.count(b"<") + block.count(b"=")
                    check_limit(node_count, "XML tags and attributes", str(path))
