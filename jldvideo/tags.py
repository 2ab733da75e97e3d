"""Other tools' spellings of the tags that users may override."""

import re

_TAG = r"([\w-]+) *[=:] *([^\s,;=]+)"
# As FFmpeg and MediaInfo name them.
_TAG_KEYS = {
    "colorspace": "matrix",
    "color_space": "matrix",
    "color_range": "range",
    "fps": "rate",
    "rotate": "rotation",
}
_TAG_KEYS |= {"color_trc": "transfer", "color_transfer": "transfer", "color_primaries": "gamut", "primaries": "gamut"}
_TAG_VALUES = {
    "matrix": {"bt601": "(bt)?601|bt470bg|smpte170m", "bt709": "(bt)?709", "bt2020": "(bt)?2020(nc|_ncl)?"},
    "range": {"limited": "tv|mpeg", "full": "pc|jpeg"},
    "transfer": {"sdr": "(bt)?709", "pq": "smpte2084", "hlg": "arib-std-b67"},
    "gamut": {"standard": "(bt)?709", "p3": "smpte432", "bt2020": "(bt)?2020"},
}


def respelled(text: str) -> str:
    """`color_range: pc; matrix=BT.709` is `range=full,matrix=bt709`. What is not understood is left to be refused."""
    if not re.fullmatch(rf"(?:{_TAG}(?:[\s,;]+|$))+", text):
        return text
    found = []
    for key, value in re.findall(_TAG, text.lower()):
        name, plain = _TAG_KEYS.get(key, key), re.sub(r"^(bt|rec)\.?", "bt", value)
        known = (ours for ours, theirs in _TAG_VALUES.get(name, {}).items() if re.fullmatch(theirs, plain))
        found.append(f"{name}={next(known, value)}")
    return ",".join(found)
