"""Text for pdfLaTeX: what it must be told, and how much room it will take."""

import re
import unicodedata

from stegmeter.report.text import printable

_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # After a row's end, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\N{EN DASH}": "--{}",
    "\N{EM DASH}": "---{}",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{LEFT SINGLE QUOTATION MARK}": "{`}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
    "\N{LEFT DOUBLE QUOTATION MARK}": "``",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "''",
    "\N{GREEK SMALL LETTER LAMDA}": r"$\lambda$",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa mu nu xi pi rho sigma tau phi chi psi omega"
_SPECIAL |= {unicodedata.lookup(f"GREEK SMALL LETTER {name}"): f"$\\{name}$" for name in _GREEK.split()}

# A word longer than this may be broken anywhere, as a path must be.
_LONGEST_WORD = 24
_BREAK = r"\hspace{0pt}"

# Of Times, in ems, rounded up. Its bold digits are as wide as its roman ones.
_WIDTHS = {
    character: width
    for characters, width in {
        " .,": 0.25,
        "ijlt:;/": 0.28,
        "()-'![]frI": 0.34,
        "sJ": 0.39,
        "acez": 0.45,
        "0123456789bdghknopquvxy_*$#\N{EN DASH}": 0.5,
        "FPS+=<>": 0.57,
        "ELTZ": 0.62,
        "BCR": 0.67,
        "ADGHKNOQUVXYw": 0.73,
        "m": 0.78,
        "M": 0.89,
    }.items()
    for character in characters
}
_WIDEST = 1.0


def spelled(text: str) -> str:
    """Spell out what pdfLaTeX's fonts lack, since it would stop there."""
    composed = unicodedata.normalize("NFC", printable(text))
    return "".join(character if _is_known(character) else f"U+{ord(character):04X}" for character in composed)


def tex(text: str) -> str:
    """Return LaTeX that prints a text as it is, but for P_E, which gets its subscript."""
    escaped = " ".join(map(_word, spelled(text).split(" ")))
    unbroken = re.sub(r"(?<=\d) (?=\\%)", "~", escaped)
    return re.sub(r"\bP\\_E\b", lambda _: r"$P_\mathrm{E}$", unbroken)


def with_dashes(figures: str) -> str:
    """Return figures with a dash in each range, and a minus for each other hyphen."""
    return re.sub(r"(?<=\d)-(?=\d)", "\N{EN DASH}", figures).replace("-", "\N{MINUS SIGN}")


def ems(text: str) -> float:
    """Return an upper bound on the width of a text."""
    return sum(_WIDTHS.get(character, _WIDEST) for character in spelled(text))


def _word(word: str) -> str:
    # Two hyphens would become a dash.
    parts = ["-{}" if word.startswith("--", at) else _SPECIAL.get(letter, letter) for at, letter in enumerate(word)]
    return _BREAK.join(parts) if len(word) > _LONGEST_WORD else "".join(parts)


def _is_known(character: str) -> bool:
    latin_1 = character.isalpha() and "\xc0" <= character <= "\xff" and character not in "ÐÞðþ"
    return character.isascii() or latin_1 or character in _SPECIAL
