"""Rewrites what only an older Python can parse, at each place where the parser stops."""

import ast
import io
import re
import tokenize

MAX_REPAIRS = 500
PYTHON_2_MARK = "# Rewritten from Python 2 by Kettlecorn."  # src/mine/division.cpp looks for it
_STRING_OR_COMMENT = r"""(?P<kept>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*)"""
_STATEMENT = re.compile(_STRING_OR_COMMENT + r"|(?:^|(?<=[:;]))\s*(?P<word>print|exec|raise)\b(?!\s*[=.])")
_ASYNC = (r"\basync(?=\s*=[^=])", "non_blocking")  # torch renamed it when it became a keyword
_PYTHON_2 = (
    (r"(?P<start>\bexcept\s+(?:\([^)]*\)|[\w.]+))\s*,\s*(?=\w+\s*:)", r"\g<start> as "),
    (r"(?<![\w.])(?P<number>\d+|0[xX][\da-fA-F]+)[lL]\b", r"\g<number>"),
    (r"(?<![\w.])(?<![eE][-+])0(?=0*[1-7][0-7]*\b(?!\.))", "0o"),
    (r"<>", "!="),
    (r"\bu(?=r['\"])", ""),
)


def _replace(line: str, pattern: str, replacement: str) -> str:
    return re.sub(f"{_STRING_OR_COMMENT}|{pattern}", lambda match: match["kept"] or match.expand(replacement), line)


def _split_operands(text: str) -> tuple[list[str], str]:
    """The comma-separated parts of the simple statement that starts the text, and what follows it."""
    starts = [0, 0, *(match.end() for match in re.finditer("\n", text))]
    parts, depth, begin, end = [], 0, 0, 0
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if depth == 0 and (token.type in (tokenize.NEWLINE, tokenize.NL, tokenize.COMMENT) or token.string == ";"):
            break
        previous, end = end, starts[token.end[0]] + token.end[1]
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
            if depth == 0 and token.string == ",":
                parts.append(text[begin:previous].strip())
                begin = end
    return [part for part in (*parts, text[begin:end].strip()) if part], text[end:]


def _as_call(word: str, operands: list[str]) -> str | None:
    if word == "raise":
        return f"raise {operands[0]}({operands[1]})" if len(operands) == 2 else None
    if operands and operands[0].startswith(">>"):
        operands = [*operands[1:], f"file={operands[0][2:].strip()}"]
    return f"{word}({', '.join(operands)})"


def _repair_python_2(lines: list[str], index: int) -> str | None:
    before, line, after = "".join(lines[:index]), lines[index], "".join(lines[index + 1 :])
    for pattern, replacement in _PYTHON_2:
        if (changed := _replace(line, pattern, replacement)) != line:
            return before + changed + after
    for match in reversed(list(_STATEMENT.finditer(line))):
        if match["word"]:
            operands, rest = _split_operands((line[match.end() :] + after).lstrip(" \t"))
            is_call = len(operands) == 1 and re.fullmatch(r"\(.*\)", operands[0], re.DOTALL)
            if not is_call and (call := _as_call(match["word"], operands)):
                return before + line[: match.start("word")] + call + rest
    return None


def _repair(text: str, error: SyntaxError) -> tuple[str | None, bool]:
    """The text with one fault less, and whether that fault shows it to be Python 2."""
    if isinstance(error, IndentationError):
        return re.sub(r"(?m)^[ \t]+", lambda margin: margin[0].expandtabs(8), text), True
    lines = re.findall(r".*\n", text)
    index = min(error.lineno or 1, len(lines)) - 1
    if (changed := _replace(lines[index], *_ASYNC)) != lines[index]:
        return "".join([*lines[:index], changed, *lines[index + 1 :]]), False
    return _repair_python_2(lines, index), True


def modernise(text: str) -> str | None:
    """None if it cannot be made to parse."""
    text, is_python_2 = text.removesuffix("\n") + "\n", False
    for _ in range(MAX_REPAIRS):
        try:
            ast.parse(text)
        except SyntaxError as error:
            try:
                repaired, shows_python_2 = _repair(text, error)
            except (SyntaxError, tokenize.TokenError):
                return None
            if repaired is None or repaired == text:
                return None
            text, is_python_2 = repaired, is_python_2 or shows_python_2
        else:
            return f"{text}\n{PYTHON_2_MARK}\n" if is_python_2 else text
    return None


def decode(raw: bytes) -> str:
    """For a text that is not in the encoding that it states. What is not UTF-8 is nearly always in a comment."""
    return re.sub(r"\r\n?", "\n", raw.decode("utf-8-sig", "replace"))


def without_coding_line(text: str) -> str:
    return re.sub(r"\A((?:.*\n)??)[ \t\f]*#.*?coding[:=].*", r"\1", text, count=1)
