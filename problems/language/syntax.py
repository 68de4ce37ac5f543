"""The syntax of expressions. Operators bind as in Python, with `^` for `**` and `a..b` for a range."""

import re
from collections.abc import Iterator
from typing import Any

from copt.problems.errors import InputError
from copt.problems.language.document import QUOTES

MAX_DEPTH = 200
KEYWORDS = frozenset(["for", "in", "if", "else", "and", "or", "not"])
TOO_DEEP = f"an expression is nested more than {MAX_DEPTH} operations deep; name its parts under `define:`"

_SPELLINGS = {
    **{"**": "^", "=": "==", "≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!="},
    **dict.fromkeys("−–‒‐‑", "-"),
    **dict.fromkeys("×·⋅∗", "*"),
}
_MISREAD = re.compile(r"(?:^|\d,)000$|\d{4}[-/]0\d$|\d{4}[-/]\d\d[-/]0\d$")
_SUPERSCRIPTS = {"²": "2", "³": "3"}
_TOKEN = re.compile(
    r"(?P<name>[^\W\d²³][^\W²³]*)"
    r"|(?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)"
    r"""|(?P<label>'[^']*'|"[^"]*"|‘[^’]*’|“[^”]*”)"""
    r"|\*\*|//|[<>=!]=|=[<>]|<<|>>|\.\.|\S"
)

_CHOICE, _OR, _AND, _NOT, _COMPARE, _RANGE, _SUM, _PRODUCT, _SIGN, _POWER = range(10)
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_PRECEDENCE = {
    **{"if": _CHOICE, "or": _OR, "and": _AND, "..": _RANGE, "+": _SUM, "-": _SUM, "^": _POWER},
    **dict.fromkeys([*_COMPARISONS, "in", "not"], _COMPARE),
    **dict.fromkeys(["*", "/", "@", "//", "%"], _PRODUCT),
}
_CHAINS = {_OR: "or", _AND: "and", _COMPARE: "compare", _SUM: "sum", _PRODUCT: "product"}
_ADVICE = {
    "=<": "write <=",
    "=>": "write >=",
    ",": "write numbers with a decimal point and no commas, each loop with `for`, and each constraint apart",
    "and": "give each constraint a line of its own",
    "&": "write `and`",
    "|": "write `or`, or abs(...)",
    "{": "use round brackets",
    "'": "close the quote",
}


class Node:
    """A part of an expression, and its span in the text.

    kind                          value             children
    number, label, name           the text
    sum, product, compare,
    relation, and, or             the operators     the operands
    negate, not, transpose,
    power, range, tuple, list                       the operands
    choice                                          then, condition, else
    call                          the function      the arguments; `axis` wraps one given as axis=...
    index                                           the array and its indices; `slice` has three, perhaps `absent`
    family                                          the body, then `for` (value: the names) and `if` clauses
    """

    __slots__ = ("children", "end", "kind", "start", "value")

    def __init__(self, kind: str, value: Any, children: tuple["Node", ...], start: int, end: int) -> None:
        self.kind = kind
        self.value = value
        self.children = children
        self.start = start
        self.end = end

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def names(self) -> set[str]:
        return {node.value for node in self.walk() if node.kind == "name"}


class Fault(InputError):
    """What is wrong with an expression. Whoever knows the part and the loop member at fault adds them."""

    def __init__(self, cause: str, member: int | None = None, node: Node | None = None) -> None:
        super().__init__(cause)
        self.member = member
        self.node = node
        self.among: object = None  # the members that `member` counts
        self.bindings = ""


def parse_expression(text: str) -> Node:
    """An expression, perhaps with trailing `for` clauses."""
    parser = _Parser(text)
    return parser.finish(parser.expression(_CHOICE))


def parse_constraint(text: str) -> Node:
    """A `relation`, or a family of them."""
    parser = _Parser(text)
    return parser.finish(parser.relation())


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.finditer(text)
        self._depth = self._end = 0
        self._advance()

    def _advance(self) -> None:
        """Moves on to the next token: a name, a number, a label, the end, or an operator or keyword."""
        self._last_end = self._end
        token = next(self._tokens, None)
        if token is None:
            self._kind, self._word, self._start = "end", "", self._end
            return
        self._word = word = token[0]
        self._start, self._end = token.span()
        self._kind = word if word in KEYWORDS else token.lastgroup or _SPELLINGS.get(word, word)

    def _accept(self, kind: str) -> bool:
        if self._kind != kind:
            return False
        self._advance()
        return True

    def _expect(self, kind: str, advice: str = "") -> None:
        if not self._accept(kind):
            raise self._unexpected(repr(kind), advice)

    def _node(self, kind: str, start: int, *children: Node, value: Any = None) -> Node:
        return Node(kind, value, children, start, self._last_end)

    def _fault(self, cause: str) -> Fault:
        return Fault(cause, node=Node("fault", None, (), max(self._start - 20, 0), self._end))

    def _unexpected(self, wanted: str, advice: str = "") -> Fault:
        if self._kind in (">>", "<<"):
            return self._fault(f"matrix inequalities ({self._kind}) are not supported")
        if self._kind == "end":
            unclosed = wanted in ("')'", "']'")
            advice = advice or (f"close the bracket, or {QUOTES}" if unclosed else "")
        elif self._kind in ("name", "number", "(") and wanted != "a value" and not advice:
            advice = "an operator is missing, as in 2*x"
        advice = advice or _ADVICE.get(self._kind, "")
        found = "the end" if self._kind == "end" else repr(self._word[:40])
        return self._fault(f"expected {wanted} but found {found}{'; ' * bool(advice)}{advice}")

    def finish(self, body: Node) -> Node:
        node = self._family(body)
        if self._kind != "end":
            raise self._unexpected("an operator or the end")
        return node

    def relation(self) -> Node:
        sides, operators = [self._side()], []
        while self._kind in _COMPARISONS:
            if self._kind in ("<", ">", "!="):
                advice = "use <=, >= or ==" if self._kind == "!=" else f"write {self._kind}="
                raise self._fault(f"a constraint cannot use {self._kind}; {advice}")
            operators.append(self._kind)
            self._advance()
            sides.append(self._side())
        if not operators and sides[0].kind == "compare" and set(sides[0].value) <= {"<=", ">=", "=="}:
            sides, operators = list(sides[0].children), list(sides[0].value)  # it stands in brackets
        if not operators:
            raise self._unexpected("<=, >= or ==")
        if operators[1:] and operators not in (["<=", "<="], [">=", ">="]):
            raise self._fault("a two-sided constraint reads a <= x <= b or b >= x >= a; else split it")
        return self._node("relation", sides[0].start, *sides, value=tuple(operators))

    def _side(self) -> Node:
        side = self.expression(_RANGE)
        if not self._accept("if"):
            return side
        condition = self.expression(_OR)
        self._expect("else", "to leave members out, put the `if` after the `for`")
        return self._node("choice", side.start, side, condition, self._side())

    def _family(self, body: Node) -> Node:
        clauses: list[Node] = []
        while self._kind == "for" or (clauses and self._kind == "if"):
            start = self._start
            if self._accept("if"):
                clauses.append(self._node("if", start, self.expression(_OR)))
                continue
            self._advance()
            bracketed = self._accept("(")
            names = [self._name()]
            while self._accept(","):
                names.append(self._name())
            if bracketed:
                self._expect(")")
            self._expect("in", "write `for i in I`")
            clauses.append(self._node("for", start, self.expression(_RANGE), value=tuple(names)))
        return self._node("family", body.start, body, *clauses) if clauses else body

    def _name(self) -> str:
        word = self._word
        if not self._accept("name"):
            raise self._unexpected("a name", "write `for i in I`")
        return word

    def expression(self, weakest: int) -> Node:
        """The longest expression whose operators bind at least as tightly as `weakest`."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._fault(TOO_DEEP)
        start = self._start
        node = self._operand()
        while (precedence := _PRECEDENCE.get(self._kind, -1)) >= weakest:
            if precedence in _CHAINS:
                operands, operators = [node], []
                while _PRECEDENCE.get(self._kind) == precedence:
                    operators.append(self._kind)
                    self._advance()
                    if operators[-1] == "not":
                        self._expect("in")
                    operands.append(self.expression(precedence + 1))
                node = self._node(_CHAINS[precedence], start, *operands, value=tuple(operators))
            elif self._accept("^"):
                node = self._node("power", start, node, self.expression(_SIGN))
            elif self._accept(".."):
                node = self._node("range", start, node, self.expression(_SUM))
            else:
                self._advance()
                condition = self.expression(_OR)
                self._expect("else", "write `a if condition else b`, or put the `if` after the `for`")
                node = self._node("choice", start, node, condition, self.expression(_CHOICE))
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        kind, word, start = self._kind, self._word, self._start
        if kind not in ("name", "number", "label", "-", "+", "not", "(", "["):
            raise self._unexpected("a value")
        if word[0] == "0" and kind == "number" and _MISREAD.search(self._text, max(start - 8, 0), self._end):
            raise self._fault("a date or a number with commas would be misread here; write a plain number")
        self._advance()
        if kind == "+":
            return self.expression(_SIGN)
        if kind == "-":
            return self._node("negate", start, self.expression(_SIGN))
        if kind == "not":
            return self._node("not", start, self.expression(_NOT))
        if kind in "([":
            items = self._items(")" if kind == "(" else "]")
            single = kind == "(" and len(items) == 1
            node = items[0] if single else self._node("tuple" if kind == "(" else "list", start, *items)
        elif kind == "name" and self._accept("("):
            node = self._node("call", start, *self._items(")"), value=word)
        else:
            word = word[1:-1] if kind == "label" else word.replace("−", "-")
            node = Node(kind, word, (), start, self._last_end)
        return self._suffixes(node, start) if self._kind in ("[", ".", *_SUPERSCRIPTS) else node

    def _suffixes(self, node: Node, start: int) -> Node:
        while True:
            if self._accept("["):
                indices = [self._index()]
                while self._accept(","):
                    indices.append(self._index())
                self._expect("]")
                node = self._node("index", start, node, *indices)
            elif self._accept("."):
                if self._word != "T":
                    raise self._unexpected("T", "only .T may follow a value; call functions as exp(x)")
                self._advance()
                node = self._node("transpose", start, node)
            elif exponent := _SUPERSCRIPTS.get(self._kind):
                self._advance()
                return self._node("power", start, node, self._node("number", start, value=exponent))
            else:
                return node

    def _items(self, closing: str) -> list[Node]:
        items: list[Node] = []
        while self._kind != closing:
            start = self._start
            if items and re.match(r"axis\s*=(?!=)", self._text[start : start + 20]):
                self._advance()
                self._advance()
                items.append(self._node("axis", start, self.expression(_SUM)))
            else:
                items.append(self._family(self.expression(_CHOICE)))
            if items[-1].kind == "family" or not self._accept(","):
                break
        self._expect(closing)
        return items

    def _index(self) -> Node:
        start = self._start
        parts = [self._slice_part()]
        while len(parts) < 3 and self._accept(":"):
            parts.append(self._slice_part())
        if len(parts) > 1:
            return self._node("slice", start, *[*parts, self._node("absent", start)][:3])
        if parts[0].kind == "absent":
            raise self._unexpected("an index")
        return parts[0]

    def _slice_part(self) -> Node:
        return (
            self._node("absent", self._start) if self._kind in (":", ",", "]") else self.expression(_CHOICE)
        )
