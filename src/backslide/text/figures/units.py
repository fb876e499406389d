"""Units, currencies and words of scale."""

from __future__ import annotations

import re
from decimal import Decimal

from backslide.text.words import word_set, word_table

COUNT = "count"
"""The unit of a number that counts something, such as `3 parcels`. It cannot be a price."""
ORDINAL = "ordinal"

UNITS = word_table(
    {
        "percent": "% percent pct prozent",
        "degree": "° º degree degrees deg grad grados degrés ℃ ℉",
        "millisecond": "ms millisecond milliseconds",
        "second": "sec secs second seconds segundos secondes sekunden 秒",
        "minute": "min mins minute minutes minuto minutos minuten minuti 分钟",
        "hour": "h hr hrs hour hours hora horas heure heures stunde stunden 小时 時間",
        "day": "day days día días dia dias jour jours tag tage tagen werktage werktagen giorni 天",
        "week": "wk wks week weeks semana semanas semaine semaines woche wochen 週間",
        "month": "mo month months mes meses mois monat monate monaten mesi 个月",
        "year": "yr yrs year years año años anos ans jahr jahre jahren anni",
        "millimetre": "mm millimeter millimeters millimetre millimetres",
        "centimetre": "cm centimeter centimeters centimetre centimetres",
        "metre": "meter meters metre metres",
        "kilometre": "km kilometer kilometers kilometre kilometres kph",
        "inch": "inch inches",
        "foot": "ft foot feet",
        "mile": "mile miles mph",
        "milligram": "mg milligram milligrams",
        "gram": "g gram grams",
        "kilogram": "kg kgs kilo kilos kilogram kilograms",
        "ounce": "oz ounce ounces",
        "pound": "lb lbs pound pounds",
        "millilitre": "ml milliliter milliliters millilitre millilitres",
        "litre": "liter liters litre litres",
        "teaspoon": "tsp teaspoon teaspoons",
        "tablespoon": "tbsp tablespoon tablespoons",
        "cup": "cup cups",
        "kilobyte": "kb kib kilobyte kilobytes",
        "megabyte": "mb mib megabyte megabytes",
        "gigabyte": "gb gib gigabyte gigabytes",
        "terabyte": "tb tib terabyte terabytes",
    }
)
MEASURES = frozenset(UNITS.values())
DURATIONS = {
    "millisecond": ("second", Decimal("0.001")),
    "second": ("second", Decimal(1)),
    "minute": ("second", Decimal(60)),
    "hour": ("second", Decimal(3600)),
    "day": ("second", Decimal(86400)),
    "week": ("second", Decimal(604800)),
    "month": ("month", Decimal(1)),
    "year": ("month", Decimal(12)),
}
"""Each unit of time, as an exact multiple of another."""

SCALES = {
    word: 10 ** int(power)
    for word, power in word_table(
        {
            "2": "hundred",
            "3": "thousand tausend 千",
            "4": "万 萬 만",
            "5": "lakh lakhs",
            "6": "million millions millionen mio mln millón millones milhão milhões milioni",
            "7": "crore crores",
            "8": "亿 億",
            "9": "billion billions bn milliard milliards milliarde milliarden mrd",
            "12": "trillion",
        }
    ).items()
}
SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}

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
SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK"),
}
"""The currencies that each sign may stand for, the likeliest first."""
SIGNS = "$€£¥₹₩₽₺₪₴₦฿₫₱"
ALSO_WORDS = word_set("cad ron cop ars rub sar")
"""Codes that are currencies only in capitals."""
CENTS = word_set("¢ cent cents centavos centimes céntimos pence")

UNSPACED_WORDS = "|".join(
    sorted((w for w in {*UNITS, *SCALES, *CURRENCIES} if w[0] >= "\u3040"), key=len, reverse=True)
)
_WORD_OR_SIGN = re.compile(rf"[A-Za-z]{{0,3}}\$|[{SIGNS}]|{UNSPACED_WORDS}|[^\W\d_]++")


def currencies_named(text: str) -> frozenset[str]:
    """Every currency that a text's signs, codes and words may stand for."""
    named = {currency_of(word) for word in set(_WORD_OR_SIGN.findall(text))}
    return frozenset(code for sign in named if sign for code in SHARED_SIGNS.get(sign, (sign,)))


def currency_of(written: str) -> str | None:
    word = written.lower()
    return None if word in ALSO_WORDS and not written.isupper() else CURRENCIES.get(word)
