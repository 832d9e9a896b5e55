"""Tells a prompt that is given again from a new one, without keeping either."""

import zlib

_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789")


def prompt_hash(text: str) -> int:
    """Hash a prompt without its numbers, such as a driver's count of rounds. Two bytes say nothing of the text."""
    return 1 + zlib.crc32(text[:2000].translate(_WITHOUT_NUMBERS).encode(errors="replace")) % 0xFFFF
