"""Select fallback fonts. matplotlib's default font has no Chinese, Japanese or Korean glyphs."""

from functools import cache

from matplotlib import font_manager

DEFAULT_FONT = "DejaVu Sans"  # Bundled with matplotlib.


def select_font_families(text: str) -> list[str]:
    """Return DEFAULT_FONT, followed by installed families that cover the rest of `text`."""
    families = [DEFAULT_FONT]
    missing = _find_missing_glyphs(
        font_manager.findfont(DEFAULT_FONT),
        {character for character in text if character.isprintable()},
    )
    for family, path in _list_installed_fonts() if missing else ():
        if (remaining := _find_missing_glyphs(path, missing)) != missing:
            families, missing = [*families, family], remaining
        if not missing:
            break
    return families


def _find_missing_glyphs(path: str, characters: set[str]) -> set[str]:
    """Return the `characters` that have no glyph in the font file at `path`."""
    try:
        font = font_manager.get_font(path)
    except OSError, RuntimeError:  # The file was removed after matplotlib cached its font list.
        return characters
    return {character for character in characters if not font.get_char_index(ord(character))}


@cache
def _list_installed_fonts() -> list[tuple[str, str]]:
    """Return (family, path) of the regular faces, sans-serif first.

    Last Resort is excluded, because it has only a placeholder glyph for every character.
    """
    faces = {
        (font.name, font.fname)
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight in (400, "normal")
        if "lastresort" not in font.name.replace(" ", "").lower()
    }
    return sorted(faces, key=lambda f: ("Serif" in f[0], "Mono" in f[0], "JP" not in f[0], f))
