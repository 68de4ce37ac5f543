"""YAML as typed: mappings, lists and text, each with its line. Nothing is taken for a number or a flag here."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import yaml

from copt.problems.errors import InputError, suggestion
from copt.problems.numerals import parse_number

MAX_DEPTH = 64
MAX_ALIASED = 5_000_000  # values and characters that aliases may repeat, in all
QUOTES = (
    "put an expression in quotes if it starts with [ or a sign and a space, holds ': ', "
    "or has commas or brackets inside {} or []"
)
_TOO_DEEP = f"lists and mappings are nested more than {MAX_DEPTH} deep"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map"))}
_NOTHING = {"", "~", "null", "Null", "NULL"}


class Text(str):
    line = 0
    typed = ""  # the source, if that spans several lines

    def line_at(self, offset: int) -> int:
        """The line of a character. YAML folds white space, so the rest is counted."""
        before = len("".join(self[:offset].split()))
        lines = self.typed.split("\n")
        lines[0] = "" if lines[0][:1] in "|>" else lines[0].lstrip("\"'")
        for number, line in enumerate(lines):
            before -= len("".join(line.split()))
            if before < 0:
                return self.line + number
        return self.line + self.typed.rstrip().count("\n")


class Blank(Text):
    """An absent value, or a label that is spelt like one."""


class Items(list[Any]):
    line = 0


class Entries(dict[Any, Any]):
    line = 0


def line_of(value: Any) -> int | None:
    """The line on which a value stands. Values given from Python have none."""
    return getattr(value, "line", None)


def error_at(value: Any, cause: str) -> InputError:
    return InputError(cause, line=line_of(value))


def is_blank(value: Any) -> bool:
    return value is None or isinstance(value, Blank)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range)


def number_in(value: Any) -> float | None:
    """The number that `value` is or spells, or None."""
    if not isinstance(value, str):
        return float(value) if isinstance(value, Real) else None
    if value.lower() in ("nan", ".nan"):
        return float("nan")
    if "," in value or " " in value:  # 1,500 could be either of two numbers
        return None
    return parse_number(value.lower().replace(".inf", "inf"))


def flag_in(value: Any) -> bool | None:
    word = str(value).lower()
    return True if word in ("true", "yes", "on") else False if word in ("false", "no", "off") else None


def check_keys(mapping: Mapping[Any, Any], known: Iterable[str], owner: str) -> None:
    for key, value in mapping.items():
        if key in known:
            continue
        if is_blank(value) and re.fullmatch(r"\d+", str(key)):
            advice = "; write numbers with a decimal point, and without commas"
        elif is_blank(value) and re.match(r"\w+:\S", str(key)):
            advice = "; put a space after the colon"
        elif is_blank(value) and not str(key).isidentifier():
            advice = f"; {QUOTES}"
        else:
            advice = suggestion(str(key), known) or f"; the keys are {', '.join(known)}"
        raise error_at(key, f"unknown key {key!r} in {owner}{advice}")


def parse_document(text: str) -> Any:
    """The one document in `text`."""
    try:
        return _Composer(text).document()
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise InputError(f"this is not a text file: {error.reason}", line=line) from None


def _explained(error: yaml.MarkedYAMLError, text: str) -> InputError:
    mark, context = error.problem_mark, error.context or ""
    if error.context_mark and any(word in context for word in ("flow", "quoted", "simple key")):
        mark = error.context_mark  # where the bracket or the quote was opened
    lines = text.rstrip("\n").split("\n")
    line = min(mark.line if mark else 0, len(lines) - 1)
    if "nesting depth" in (error.problem or ""):
        return InputError(_TOO_DEEP, line=line + 1)
    if re.match(r" *\t", lines[line]):
        advice = "indent with spaces, not tabs"
    elif lines[line].startswith("```"):
        advice = "remove the ``` lines that came with the copy"
    elif "simple key" in context:
        advice = "write `name: value` with a space after the colon, and indent a line that continues another"
    else:
        advice = f"check the indentation and the brackets, and {QUOTES}"
    return InputError(f"this is not valid YAML ({error.problem}); {advice}", line=line + 1)


class _Composer:
    """Builds values from the parser's events, so that depth and aliases are limited before they cost."""

    def __init__(self, text: str) -> None:
        # Web pages and word processors indent with spaces that YAML takes for letters.
        self._text = text.replace("\xa0", " ")
        self._next = _LOADER(self._text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = self._aliased = 0

    def document(self) -> Any:
        documents = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and not is_blank(value := self._value(event, 0)):
                documents.append(value)
        if len(documents) > 1:
            raise error_at(documents[1], "a second document starts here; remove the `---` above it")
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        start, end = event.start_mark, event.end_mark
        line = start.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        if event.tag not in _TAGS:
            raise InputError(f"the YAML tag {event.tag!r} has no meaning here; remove it", line=line)
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP, line=line)
        size_before = self._size
        self._size += 1
        value: Text | Items | Entries
        if isinstance(event, yaml.ScalarEvent):
            value = (Blank if event.value in _NOTHING and not event.style else Text)(event.value)
            self._size += len(value) // 4
            if end.line > start.line:
                value.typed = self._text[start.index : end.index]
        elif isinstance(event, yaml.SequenceStartEvent):
            value = Items()
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._entries(depth + 1)
        value.line = line
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _alias(self, anchor: str, line: int) -> Any:
        if anchor not in self._anchors:
            raise InputError(f"the alias *{anchor} names nothing that is complete above it", line=line)
        value, size = self._anchors[anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise InputError(f"aliases repeat too much: the limit is {MAX_ALIASED:,} values", line=line)
        return value

    def _entries(self, depth: int) -> Entries:
        entries, inherited = Entries(), []
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key, value = self._value(event, depth), self._value(self._next(), depth)
            line = key.line
            if isinstance(key, Items) and all(isinstance(part, Text) for part in key):
                key = tuple(key)
            elif not isinstance(key, Text):
                raise InputError(f"a key must be a name or a label; {QUOTES}", line=line)
            if key in entries:
                raise InputError(f"the key {key!r} is repeated; give each entry its own name", line=line)
            if key == "<<":
                inherited += value if isinstance(value, Items) else [value]
            else:
                entries[key] = value
        for parent in inherited:
            if not isinstance(parent, Entries):
                raise error_at(parent, "`<<` merges mappings only")
            entries.update({key: value for key, value in parent.items() if key not in entries})
        return entries
