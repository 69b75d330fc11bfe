"""The text form of a description (.nntxt, .prototxt)."""

import re

from google.protobuf import text_format

from nnconv.errors import FileError
from nnconv.importers.nnabla.schema import BLOCKS, Description, Message

_STRING = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"?|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?"""
_VERBATIM = re.compile(f"({_STRING}|#.*)")
_BACKSLASH = re.compile(r"""(\\(?:[\\'"abfnrtvxuUN0-3]|[4-7](?![0-7]{2})))|\\""")
"""With the start of its escape, if it has one."""
_FLAT = r"[^{}]*"
# Strings and comments are matched only so that nothing inside them is.
_LANDMARK = re.compile(
    rf"{_STRING}|#.*|\b(?P<function>function)\s*(?::\s*)?[{{<]"
    rf"|\b(?P<block>\w+_param)\s*(?::\s*)?\{{{_FLAT}(?:\{{{_FLAT}\}}{_FLAT})*\}}"
)


def parse_text(text: str, file: str) -> tuple[Message, list[int]]:
    """Parse a description, and give the line of each function, in the order of the file.

    An argument block that the schema lacks is set aside by name, so that its function can be refused as a whole.
    Every other unknown field is an error.
    """
    parts = _VERBATIM.split(text)
    parts[::2] = map(str.lower, parts[::2])  # field names and booleans
    # A backslash that escapes nothing stands for itself. protobuf would warn of it, and garble a Japanese letter next.
    parts[1::2] = (_BACKSLASH.sub(lambda match: match[1] or r"\\", part) for part in parts[1::2])
    text = "".join(parts)
    lines: list[int] = []
    counted = 0

    def visit(match: re.Match[str]) -> str:
        nonlocal counted
        if match["function"]:
            lines.append((lines[-1] if lines else 1) + text.count("\n", counted, match.start()))
            counted = match.start()
        elif match["block"] and match["block"] not in BLOCKS:
            return f'unknown_param: "{match["block"]}"' + "\n" * match[0].count("\n")
        return match[0]

    description = Description()
    try:
        text_format.Merge(_LANDMARK.sub(visit, text), description)
    except text_format.ParseError as error:
        cause = re.sub(r"'\w+escape' codec .*", "a backslash in a string must be doubled", str(error))
        raise FileError(f"{file} is not a valid NNabla description: line {cause[:300]}") from None
    return description, lines
