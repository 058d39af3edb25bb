"""The language of a page, as an ISO 639-1 code."""

import re
from collections.abc import Iterable

from chaser_trio.errors import SettingsError
from chaser_trio.runtime.extras import needs_extra

MIN_CHARACTERS = 100
SAMPLED_CHARACTERS = 5_000
MIN_CONFIDENCE = 0.9

_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]+)*")
# The languages that the detector knows, which it names by ISO 639-3.
_DETECTED = dict(
    re.findall(
        r"(\w+):(\w+)",
        """afr:af aka:ak amh:am ara:ar aze:az bel:be ben:bn bul:bg cat:ca ces:cs cmn:zh cym:cy
        dan:da deu:de ell:el eng:en epo:eo est:et fin:fi fra:fr guj:gu heb:he hin:hi hrv:hr hun:hu
        hye:hy ind:id ita:it jav:jv jpn:ja kan:kn kat:ka khm:km kor:ko lat:la lav:lv lit:lt mal:ml
        mar:mr mkd:mk mya:my nep:ne nld:nl nob:no ori:or pan:pa pes:fa pol:pl por:pt ron:ro rus:ru
        sin:si slk:sk slv:sl sna:sn spa:es srp:sr swe:sv tam:ta tel:te tgl:tl tha:th tuk:tk tur:tr
        ukr:uk urd:ur uzb:uz vie:vi yid:yi zul:zu""",
    )
)
_SAME_AS = _DETECTED | {"nb": "no", "nn": "no", "fil": "tl", "zho": "zh", "fas": "fa"}


def chosen(tags: Iterable[str]) -> frozenset[str]:
    """The codes of the languages that a user names. A region, as in `pt-BR`, does not count."""
    codes = set()
    for tag in (part for each in tags for part in each.replace(",", " ").split()):
        if not (code := _code(tag)):
            raise SettingsError(f"{tag!r} is not a language code such as 'en' or 'de'")
        codes.add(code)
    if codes:
        with needs_extra("text", "Choosing languages"):
            import turbohtml  # noqa: F401
    return frozenset(codes)


def language_of(text: str, *, declared: str | None) -> str | None:
    """The detected language if that is clear, since templates declare one for all pages."""
    from turbohtml.detect import detect_language

    code = _code(declared or "")
    if code and code not in _DETECTED.values():
        return code  # the detector would take it for a neighbour
    found = detect_language(text[:SAMPLED_CHARACTERS])
    is_clear = len(text) >= MIN_CHARACTERS and found.confidence >= MIN_CONFIDENCE
    return _code(found.language or "") if is_clear else code


def _code(tag: str) -> str | None:
    match = _TAG.fullmatch(tag.strip().lower())
    return _SAME_AS.get(match[1], match[1]) if match and match[1] not in ("und", "mul") else None
