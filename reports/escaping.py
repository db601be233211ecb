"""Escaping that every text format shares."""

import re

# Unicode's category Cc, except tab, line feed and carriage return.
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def escape_control_characters(text: str) -> str:
    r"""Write each control character as `\xNN`, so that printing `text` cannot drive a terminal."""
    return CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def escape_css_string(text: str) -> str:
    """Return `text` for a CSS string, with all but ASCII letters and digits as hex escapes."""
    return re.sub(r"[^A-Za-z0-9]", lambda match: f"\\{ord(match[0]):x} ", text)
