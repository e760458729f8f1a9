"""Reads what an x86-64 Linux binary needs from shared libraries, and writes a stand-in for such a library.

`man 5 elf` describes the structures. pyelftools takes seconds to list Torch's symbols, and cannot write a library.
"""

import mmap
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_MAGIC = b"\x7fELF\x02\x01\x01"  # 64 bits, little-endian
_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<II16xQQII16x")  # name, type, offset, size, link and info
_SYMBOL = struct.Struct("<IBBHQQ")  # name, binding and type, visibility, section, address and size
_DYNAMIC = struct.Struct("<qQ")
_VERSION_NEED = struct.Struct("<2xHIII")  # count, file, first version and next file
_NEEDED_VERSION = struct.Struct("<6xHII")  # number, name and next version
_VERSION_DEFINITION = struct.Struct("<HHHHIIIII")  # with its one name

_SHT_DYNAMIC, _SHT_DYNSYM, _SHT_VERNEED, _SHT_VERSYM = 6, 11, 0x6FFFFFFE, 0x6FFFFFFF
_DT_NEEDED, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT, _DT_SONAME = 1, 4, 5, 6, 10, 11, 14
_DT_VERSYM, _DT_VERDEF, _DT_VERDEFNUM = 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFD
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_READ_EXECUTE, _READ_WRITE = 5, 6
_SHARED_OBJECT, _X86_64 = 3, 62
_GLOBAL_FUNCTION, _DATA_TYPES = 0x12, (1, 6)
_PAGE = 0x1000

# The body of every function of a stand-in. It opens the file whose path follows it, and then crashes.
_OPEN_AND_CRASH = bytes.fromhex(
    "48 8d 3d 0b 00 00 00"  # lea rdi, [rip + 11]
    "31 f6"  # xor esi, esi (read only)
    "b8 02 00 00 00"  # mov eax, 2 (open)
    "0f 05"  # syscall
    "0f 0b"  # ud2
)


class Import(NamedTuple):
    """A symbol that a binary takes from some library. Only one that has a version says from which."""

    name: str
    is_data: bool
    library: str = ""
    version: str = ""


class _Section(NamedTuple):
    name: int
    type: int
    offset: int
    size: int
    link: int
    info: int


def read_imports(path: str, libraries: set[str]) -> list[Import]:
    """Return all that the binary at `path` imports, if it is linked to one of `libraries`. Any other file has none."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[: len(_MAGIC)] != _MAGIC:
                return []
            binary = _Binary(data)
            return binary.imports() if libraries.intersection(binary.linked_libraries()) else []
    except (OSError, ValueError, LookupError, struct.error):
        return []


def find_section(name: bytes, start: bytes, end: bytes, size: int) -> range | None:
    """Return where a section lies in a binary of this size, if the `start` and the `end` of the file show that."""
    if not start.startswith(_MAGIC) or len(start) < _HEADER.size:
        return None
    header, unknown = _HEADER.unpack_from(start), size - len(end)
    table, count, of_names = header[6] - unknown, header[12], header[13]
    if not 0 <= table <= len(end) - count * _SECTION.size or of_names >= count:
        return None
    sections = [_Section(*_SECTION.unpack_from(end, table + place * _SECTION.size)) for place in range(count)]
    names = sections[of_names].offset - unknown
    found = (each for each in sections if names >= 0 and end.startswith(name + b"\0", names + each.name))
    return next((range(each.offset, each.offset + each.size) for each in found), None)


class _Binary:
    def __init__(self, data: mmap.mmap) -> None:
        header = _HEADER.unpack_from(data)
        start, count = header[6], header[12]
        sections = [_Section(*_SECTION.unpack_from(data, start + place * _SECTION.size)) for place in range(count)]
        self._data = data
        self._sections = {each.type: each for each in sections}
        self._strings = sections[self._sections[_SHT_DYNSYM].link].offset

    def linked_libraries(self) -> list[str]:
        entries = _DYNAMIC.iter_unpack(self._content(_SHT_DYNAMIC))
        return [self._string(value) for tag, value in entries if tag == _DT_NEEDED]

    def imports(self) -> list[Import]:
        versions = dict(self._needed_versions())
        numbers = memoryview(self._content(_SHT_VERSYM)).cast("H") if versions else None
        found = []
        for place, (name, kind, _, section, _, _) in enumerate(_SYMBOL.iter_unpack(self._content(_SHT_DYNSYM))):
            if name and not section:
                origin = versions.get(numbers[place], ()) if numbers else ()
                found.append(Import(self._string(name), kind & 0xF in _DATA_TYPES, *origin))
        return found

    def _needed_versions(self) -> Iterator[tuple[int, tuple[str, str]]]:
        """Yield the number by which symbols refer to each version, with the names of its library and of itself."""
        section = self._sections.get(_SHT_VERNEED, _Section(0, 0, 0, 0, 0, 0))
        start = section.offset
        for _ in range(min(section.info, section.size)):
            count, library, first, to_next_library = _VERSION_NEED.unpack_from(self._data, start)
            place = start + first
            for _ in range(count):
                number, name, to_next = _NEEDED_VERSION.unpack_from(self._data, place)
                yield number, (self._string(library), self._string(name))
                place += to_next
            start += to_next_library

    def _content(self, kind: int) -> bytes:
        section = self._sections[kind]
        return self._data[section.offset : section.offset + section.size]

    def _string(self, offset: int) -> str:
        start = self._strings + offset
        return self._data[start : self._data.find(b"\0", start)].decode()


def build_stand_in(name: str, functions: Iterable[str], versions: Iterable[str], marker: Path) -> bytes:
    """Return a shared library that exports `functions` under each of `versions`. Calling any of them opens `marker`."""
    symbols, definitions = ["", *sorted(functions)], [name, *sorted(versions)]
    image = bytearray(_HEADER.size + 4 * _SEGMENT.size)

    def append(data: bytes, alignment: int = 8) -> int:
        image.extend(bytes(-len(image) % alignment))
        image.extend(data)
        return len(image) - len(data)

    code = append(_OPEN_AND_CRASH + bytes(marker) + b"\0")
    strings = append(b"")
    offsets = {text: append(text.encode() + b"\0", 1) - strings for text in (*symbols, *definitions)}
    strings_size = len(image) - strings
    entries = (_SYMBOL.pack(offsets[each], _GLOBAL_FUNCTION, 0, 1, code, 0) for each in symbols[1:])
    tags = {
        _DT_SONAME: offsets[name],
        _DT_STRTAB: strings,
        _DT_STRSZ: strings_size,
        _DT_SYMTAB: append(bytes(_SYMBOL.size) + b"".join(entries)),
        _DT_SYMENT: _SYMBOL.size,
        _DT_HASH: append(_hash_table(symbols)),
        # The loader accepts a symbol of version 1, which means none, for any version that the library defines.
        _DT_VERSYM: append(b"\0\0" + b"\1\0" * (len(symbols) - 1)),
        _DT_VERDEF: append(_version_definitions(definitions, offsets)),
        _DT_VERDEFNUM: len(definitions),
        0: 0,
    }
    table = b"".join(_DYNAMIC.pack(tag, value) for tag, value in tags.items())
    dynamic = append(table, _PAGE)  # the loader writes to this table, so it gets a page of its own
    segments = [
        _SEGMENT.pack(_PT_LOAD, _READ_EXECUTE, 0, 0, 0, dynamic, dynamic, _PAGE),
        _SEGMENT.pack(_PT_LOAD, _READ_WRITE, dynamic, dynamic, dynamic, len(table), len(table), _PAGE),
        _SEGMENT.pack(_PT_DYNAMIC, _READ_WRITE, dynamic, dynamic, dynamic, len(table), len(table), 8),
        _SEGMENT.pack(_PT_GNU_STACK, _READ_WRITE, 0, 0, 0, 0, 0, 16),  # or it would ask for an executable stack
    ]
    sizes = _HEADER.size, _SEGMENT.size, len(segments), _SECTION.size, 0, 0
    start = _HEADER.pack(_MAGIC, _SHARED_OBJECT, _X86_64, 1, 0, _HEADER.size, 0, 0, *sizes) + b"".join(segments)
    return start + image[len(start) :]


def _hash_table(symbols: Sequence[str]) -> bytes:
    buckets, chains = [0] * len(symbols), [0] * len(symbols)
    for place, name in enumerate(symbols[1:], 1):
        bucket = _hash(name) % len(buckets)
        chains[place], buckets[bucket] = buckets[bucket], place
    return struct.pack(f"<{2 + 2 * len(symbols)}I", len(buckets), len(chains), *buckets, *chains)


def _version_definitions(names: Sequence[str], offsets: dict[str, int]) -> bytes:
    """Return the table of versions. The first of `names` is that of the library itself."""
    entries = []
    for number, name in enumerate(names, 1):
        to_next = 0 if number == len(names) else _VERSION_DEFINITION.size
        entries.append(_VERSION_DEFINITION.pack(1, number == 1, number, 1, _hash(name), 20, to_next, offsets[name], 0))
    return b"".join(entries)


def _hash(name: str) -> int:
    """Return the System V hash of a name."""
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value
