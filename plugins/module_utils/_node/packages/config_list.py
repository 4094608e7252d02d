"""A list of package names in an INI file: dnf's excludes and pacman's IgnorePkg. All else in the file is kept."""

import os
import re
import shutil
import tempfile
from typing import Iterable, List, NamedTuple, Tuple

from ..shell import NodeError, read_bytes


class ConfigList(NamedTuple):
    section: str
    # The first is used for a new line.
    keys: Tuple[str, ...]

    def _entries(self, lines: List[str]) -> List[Tuple[int, int]]:
        """The line and column at which each run of names starts. An indented line continues a value."""
        entries, section, is_open = [], "", False
        for number, line in enumerate(lines):
            heading = re.match(r"\s*\[(.*?)\]", line)
            key = re.match(r"\s*(\w+)\s*=[ \t]*", line)
            if heading:
                section, is_open = heading.group(1), False
            elif key:
                is_open = section == self.section and key.group(1) in self.keys
                entries += [(number, key.end())] if is_open else []
            elif is_open and re.match(r"[ \t]+[^\s#]", line):
                entries.append((number, len(line) - len(line.lstrip())))
            else:
                is_open = False
        return entries

    def names(self, text: str) -> List[str]:
        lines = text.splitlines()
        return [name for number, start in self._entries(lines) for name in _split(lines[number][start:])[0]]

    def without(self, text: str, names: Iterable[str]) -> str:
        lines, unwanted = text.splitlines(keepends=True), set(names)
        entries = self._entries(lines)
        for number, start in entries:
            found, rest = _split(lines[number][start:])
            kept = [name for name in found if name not in unwanted]
            is_continued = any(row == number + 1 and "=" not in lines[row][:column] for row, column in entries)
            if kept != found:
                is_needed = kept or is_continued or rest.strip()
                lines[number] = lines[number][:start] + " ".join(kept) + rest if is_needed else ""
        return "".join(lines)

    def including(self, text: str, names: Iterable[str]) -> str:
        present = self.names(text)
        new = [name for name in names if name not in present]
        if not new:
            return text
        lines = (text if text.endswith("\n") or not text else text + "\n").splitlines(keepends=True)
        entries = self._entries(lines)
        if entries:
            number, start = entries[-1]
            found, rest = _split(lines[number][start:])
            lines[number] = lines[number][:start] + " ".join(found + new) + rest
        else:
            headings = [number for number, line in enumerate(lines) if line.strip().startswith(f"[{self.section}]")]
            line = f"{self.keys[0]}={' '.join(new)}\n"
            lines.insert(headings[0] + 1 if headings else 0, line if headings else f"[{self.section}]\n{line}")
        return "".join(lines)

    def edit(self, path: str, names: List[str], included: bool) -> None:
        # /etc/yum.conf is often a link.
        path = os.path.realpath(path)
        old = read_bytes(path)
        if old is None:
            raise NodeError(f"{path}, which would list the held packages, does not exist.")
        text = old.decode(errors="surrogateescape")
        new = (self.including if included else self.without)(text, names)
        if new != text:
            with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as file:
                file.write(new.encode(errors="surrogateescape"))
                file.flush()
                os.fsync(file.fileno())
            shutil.copystat(path, file.name)
            os.utime(file.name)
            os.replace(file.name, path)


def _split(value: str) -> Tuple[List[str], str]:
    """The names, and the comment and line end after them."""
    names = value.split("#")[0].rstrip()
    return names.replace(",", " ").split(), value[len(names) :]
