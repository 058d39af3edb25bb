"""From the sign beside an amount to its currency's ISO 4217 code."""

import re

from price_parser._currencies import CURRENCY_CODES
from price_parser.parser import SAFE_CURRENCY_SYMBOLS

from chaser_trio import urls

CODES = frozenset(CURRENCY_CODES) - {"XXX"}
WITH_THREE_DECIMALS = frozenset({"BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"})
WITHOUT_DECIMALS = frozenset({"CLP", "COP", "HUF", "IDR", "ISK", "JPY", "KRW", "PYG", "VND"})


def _table(text: str) -> dict[str, str]:
    """From lines of a code and its names, to the code of each name."""
    rows = (row.split() for row in re.split("[\n;]", text) if row.strip())
    return {name: code for code, *names in rows for name in names}


_OF_SIGN = _table("""
    EUR € euro euros Euro Euros eur; GBP £; USD US$ U$S $US; CAD C$ CA$ CAD$ CDN$; AUD A$ AU$ AUD$
    NZD NZ$; HKD HK$; SGD S$; TWD NT$; MXN MX$; ARS AR$; CLP CL$; COP CO$; BRL R$; DOP RD$; UYU $U
    CHF Fr. SFr.; PLN zł Zł; CZK Kč; HUF Ft; RON lei Lei; BGN лв лв.; RSD дин. din. динар; HRK kn
    RUB ₽ руб руб. р. рублей; UAH ₴ грн грн.; KZT ₸ тг тңг; GEL ₾; AMD ֏; AZN ₼; TRY ₺ TL; ILS ₪
    INR ₹; BDT ৳ Tk; JPY 円; CNY CN¥ RMB; KRW ₩ 원; VND ₫ đ VNĐ; THB ฿ บาท; PHP ₱; IDR Rp Rp.
    MYR RM; BYN б.р.
    NGN ₦; KES KSh Ksh; GHS GH₵; PEN S/ S/.; CRC ₡; PYG ₲; AED د.إ; SAR ر.س; KWD د.ك KD; EGP ج.م
""")
_CROWNS = _table("SEK se sv; NOK no nb nn; DKK dk da; ISK is")
_RUPEES = _table("INR in hi; PKR pk ur; LKR lk si; NPR np ne")
_YEN = _table("JPY jp ja; CNY cn zh")
# What several currencies share is told by a country or, failing that, a language.
_SHARED = {
    "$": _table("""
        USD us ec pr en; CAD ca; AUD au; NZD nz; SGD sg; HKD hk; TWD tw; MXN mx; ARS ar; CLP cl
        COP co; UYU uy
    """),
    "元": _table("CNY cn; TWD tw; HKD hk"),
    **dict.fromkeys(["¥", "￥"], _YEN),
    **dict.fromkeys(["kr", "kr.", "Kr", "Kr.", ":-"], _CROWNS),
    **dict.fromkeys(["Rs", "Rs.", "₨"], _RUPEES),
}
# Beside a number, these are far more often words and names than money.
_ALSO_WORDS = {"ALL", "AMD", "BAM", "BOB", "CUP", "GEL", "MOP", "SOS", "TOP"}

SIGNS = frozenset({*_OF_SIGN, *_SHARED, *CODES, *map(str.strip, SAFE_CURRENCY_SYMBOLS)}) - (
    _ALSO_WORDS
)


def currency_of(sign: str, language: str | None = None, url: str = "") -> str | None:
    """The code of a sign, or of a code. The page's address and language tell whose `$` it is."""
    if code := _OF_SIGN.get(sign) or (sign.upper() if sign.upper() in CODES else None):
        return code
    users = _SHARED.get(sign, {})
    tongue, *regions = re.split("[-_]", (language or "en").lower())
    host = urls.host_of(url) if url else ""
    # `.co` is sold to all the world, and Colombia's shops are under `.com.co`.
    country = "" if host.endswith(".co") and tongue != "es" else host.rpartition(".")[2]
    # Catalan and Arabic have the codes of Canada and Argentina.
    clues = [country, *regions, "" if tongue in ("ca", "ar") else tongue]
    return next((users[clue] for clue in clues if clue in users), None)


def is_shared(sign: str) -> bool:
    """Whether several currencies are written so."""
    return sign in _SHARED
