"""Units, currencies and words of scale."""

from __future__ import annotations

import re
from decimal import Decimal

from backslide.text.words import word_set, word_table

COUNT = "count"
"""The unit of a number that counts something, such as `3 parcels`. It cannot be a price."""
ORDINAL = "ordinal"

_MEASURES = (  # A unit's name, what it measures, its size, and its other spellings.
    ("percent", "share", 0.01, "% pct prozent"),
    ("degree", "", 1, "° º °c °f deg grad grados degrés ℃ ℉"),
    ("millisecond", "time", 0.001, "ms"),
    ("second", "time", 1, "sec secs segundos secondes sekunden 秒"),
    ("minute", "time", 60, "min mins minuto minutos minuten minuti 分钟"),
    ("hour", "time", 3600, "h hr hrs hora horas heure heures stunde stunden 小时 時間"),
    (
        "day",
        "time",
        86400,
        "día días dia dias jour jours tag tage tagen werktage werktagen giorni 天",
    ),
    ("week", "time", 604_800, "wk wks semana semanas semaine semaines woche wochen 週間"),
    ("month", "time", 2_628_000, "mo mes meses mois monat monate monaten mesi 个月"),
    ("year", "time", 31_536_000, "yr yrs año años anos ans jahr jahre jahren anni"),
    ("millimetre", "length", 1, "mm millimeter millimeters"),
    ("centimetre", "length", 10, "cm centimeter centimeters"),
    ("metre", "length", 1e3, "meter meters"),
    ("kilometre", "length", 1e6, "km kilometer kilometers kph"),
    ("inch", "length", 25.4, "inches"),
    ("foot", "length", 304.8, "ft feet"),
    ("mile", "length", 1_609_344, "mph"),
    ("microgram", "mass", 1e-6, "mcg"),
    ("milligram", "mass", 0.001, "mg"),
    ("gram", "mass", 1, "g"),
    ("kilogram", "mass", 1000, "kg kgs kilo kilos"),
    ("ounce", "mass", 28.35, "oz"),
    ("pound", "mass", 453.6, "lb lbs"),
    ("millilitre", "volume", 1, "ml milliliter milliliters"),
    ("litre", "volume", 1000, "liter liters"),
    ("teaspoon", "volume", 5, "tsp"),
    ("tablespoon", "volume", 15, "tbsp"),
    ("cup", "volume", 240, ""),
    ("kilobyte", "data", 1e3, "kb kib"),
    ("megabyte", "data", 1e6, "mb mib"),
    ("gigabyte", "data", 1e9, "gb gib"),
    ("terabyte", "data", 1e12, "tb tib"),
)
UNITS = word_table({name: f"{name} {name}s {words}" for name, _, _, words in _MEASURES})
MEASURES = {name: (what, size) for name, what, size, _ in _MEASURES}
DURATIONS = {name: Decimal(str(size)) for name, what, size, _ in _MEASURES if what == "time"}
"""Each unit of time in seconds. A month is a twelfth of a year."""

SCALES = word_table(
    {
        10**2: "hundred",
        10**3: "k thousand tausend 千",
        10**4: "万 萬 만",
        10**5: "lakh lakhs",
        10**6: "m million millions millionen mio mln millón millones milhão milhões milioni",
        10**7: "crore crores",
        10**8: "亿 億",
        10**9: "b billion billions bn milliard milliards milliarde milliarden mrd",
        10**12: "trillion",
    }
)

CODES = (
    "USD EUR GBP JPY CNY INR CAD AUD NZD CHF SEK NOK DKK PLN CZK HUF RON BRL MXN ARS CLP COP ZAR "
    "KRW SGD HKD TWD THB IDR MYR VND AED SAR ILS RUB UAH NGN KES EGP PKR"
)
CURRENCIES = {code.lower(): code for code in CODES.split()} | word_table(
    {
        "$": "$ dollar dollars dólar dólares dollari bucks peso pesos ドル",
        "¥": "¥",
        "kr": "kr kronor kroner",
        "USD": "us$ 美元",
        "CAD": "c$ ca$ can$",
        "AUD": "a$ au$",
        "NZD": "nz$",
        "HKD": "hk$",
        "SGD": "s$",
        "MXN": "mx$",
        "BRL": "r$ reais",
        "EUR": "€ euro euros 欧元 ユーロ евро",
        "GBP": "£ quid sterling 英镑",
        "JPY": "円 yen 日元",
        "CNY": "元 yuan rmb",
        "INR": "₹ rs rupee rupees",
        "KRW": "₩ 원",
        "RUB": "₽ руб рублей рубля",
        "CHF": "franc francs franken",
        "PLN": "zł",
        "CZK": "kč",
        "TRY": "₺",
        "ILS": "₪",
        "UAH": "₴ грн",
        "NGN": "₦",
        "THB": "฿ baht",
        "VND": "₫",
        "PHP": "₱",
    }
)
_SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK"),
}
"""The currencies that each sign may stand for."""
SIGNS = "$€£¥₹₩₽₺₪₴₦฿₫₱"
_ALSO_WORDS = word_set("cad ron cop ars rub sar")
"""Codes that are currencies only in capitals."""
CENTS = word_set("¢ cent cents centavos centimes céntimos pence")

UNSPACED_WORDS = "|".join(
    sorted((w for w in {*UNITS, *SCALES, *CURRENCIES} if w[0] >= "\u3040"), key=len, reverse=True)
)
_WORD_OR_SIGN = re.compile(rf"[A-Za-z]{{0,3}}\$|[{SIGNS}]|{UNSPACED_WORDS}|[^\W\d_]++")


def currencies_named(text: str) -> frozenset[str]:
    """Every currency that a text's signs, codes and words may stand for."""
    named = {currency_of(word) for word in set(_WORD_OR_SIGN.findall(text))}
    return frozenset(code for sign in named if sign for code in codes_of(sign))


def codes_of(currency: str) -> tuple[str, ...]:
    """The currencies that a code, or a sign that several share, may stand for."""
    return _SHARED_SIGNS.get(currency, (currency,))


def currency_of(written: str) -> str:
    word = written.lower()
    return "" if word in _ALSO_WORDS and not written.isupper() else CURRENCIES.get(word, "")
