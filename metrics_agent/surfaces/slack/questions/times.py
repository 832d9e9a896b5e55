"""Finds the days that a question is about."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from dateutil.relativedelta import relativedelta

from metrics_agent.metrics.spend.breakdown_periods import parse_day
from metrics_agent.periods import DAY, WEEK

_MONTHS = re.findall(r"\w+", "january february march april may june july august september october november december")
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
_OTHER_WORDS = """today yesterday tomorrow last past previous this since between days week weeks weekend month months
    year quarter hours fortnight overnight morning night tues thur thurs sept"""
_NUMBERS = {
    **{word: at for at, word in enumerate(_COUNTING.split(), 1)},
    **{"a": 1, "couple": 2, "few": 3, "fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60},
    "ninety": 90,
}
# The words that a typo may stand for.
WORDS = (*_MONTHS, *_WEEKDAYS, *_NUMBERS, *_OTHER_WORDS.split())
NUMBER = rf"(?:\d{{1,4}}|{'|'.join(_NUMBERS)})"
_MONTH = f"({'|'.join(_MONTHS)}|sept|{'|'.join(name[:3] for name in _MONTHS)})"
_WEEKDAY = f"({'|'.join(_WEEKDAYS)}|tues|thurs?|{'|'.join(name[:3] for name in _WEEKDAYS)})"
_NTH, _YEAR = r"(\d\d?)(?:st|nd|rd|th)?", r"(?: (20\d\d))?"
_UNIT = "(week|month|quarter|year)"
_LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7, "f": 14, "m": 30, "q": 90, "y": 365}


@dataclass(frozen=True)
class Period:
    """Calendar days from `since` up to but not including `until`, or else the last so many `days`."""

    since: date | None = None
    until: date | None = None
    days: float | None = None
    # "day", "week", "month", "quarter" or "year", if it is exactly one.
    unit: str = ""

    def options(self, today: date) -> str:
        """Return the options that ask a view for it."""
        if self.days is not None:
            return f"--days {round(self.days, 3):g}"
        has_ended = self.until is not None and self.until <= today
        return f"--since {self.since}" + (f" --until {self.until}" if has_ended else "")

    def is_current(self, unit: str, today: date) -> bool:
        """Tell whether it is today, this week and so on."""
        return self == _around(today, unit)


def number(word: str) -> int:
    return _NUMBERS.get(word) or int(word)


def _around(day: date, unit: str, back: int = 0) -> Period:
    """Return the calendar day, week, month, quarter or year that holds the day, or one so many before it."""
    first = {
        "day": day,
        "week": day - day.weekday() * DAY,
        "month": day.replace(day=1),
        "quarter": date(day.year, (day.month - 1) // 3 * 3 + 1, 1),
        "year": date(day.year, 1, 1),
    }[unit] - _LENGTHS[unit] * back
    return Period(first, first + _LENGTHS[unit], unit=unit)


def _latest(today: date, month: str, day: str | int, year: str | None) -> date:
    """Return the date. Without a year, it is the latest such date."""
    month_number = [name[:3] for name in _MONTHS].index(month[:3]) + 1
    is_to_come = (month_number, int(day)) > (today.month, today.day)
    return date(int(year) if year else today.year - is_to_come, month_number, int(day))


def _day_of_month(today: date, day: str) -> Period:
    return _around((today - relativedelta(months=int(int(day) > today.day))).replace(day=int(day)), "day")


def _weekday(today: date, words: str) -> Period:
    return _around(date.fromisoformat(parse_day(words, today) or ""), "day")


def _weekday_in(today: date, name: str, which: str) -> Period:
    monday = today - today.weekday() * DAY - WEEK * (which == "last")
    return _around(monday + [each[:3] for each in _WEEKDAYS].index(name[:3]) * DAY, "day")


def _weekend(today: date, last: str | None) -> Period:
    saturday = today - (today.weekday() - 5) % 7 * DAY - WEEK * bool(last and today.weekday() >= 5)
    return Period(saturday, saturday + 2 * DAY)


def _quarter(today: date, quarter: str, year: str | None) -> Period:
    return _around(_latest(today, _MONTHS[3 * int(quarter) - 3], 1, year), "quarter")


def _iso_week(today: date, year: str | None, week: str) -> Period:
    now = today.isocalendar()
    return _around(date.fromisocalendar(int(year) if year else now.year - (int(week) > now.week), int(week), 1), "week")


# Each function gets today's date and the pattern's groups. Longer phrases come first.
_PHRASES: dict[str, Callable[..., Period]] = {
    r"(\d{4}-\d\d-\d\d)": lambda _, day: _around(date.fromisoformat(day), "day"),
    r"(?:week )?(?:(\d{4})-w|week )(\d\d?)": _iso_week,
    r"(\d{4}-\d\d)": lambda _, month: _around(date.fromisoformat(f"{month}-01"), "month"),
    rf"(?:{_WEEKDAY} )?{_MONTH} (?:the )?{_NTH}{_YEAR}": lambda today, _, *parts: _around(
        _latest(today, *parts), "day"
    ),
    rf"(?:{_WEEKDAY} )?(?:the )?{_NTH} (?:of )?{_MONTH}{_YEAR}": lambda today, _, day, month, year: _around(
        _latest(today, month, day, year), "day"
    ),
    r"the (\d\d?)(?:st|nd|rd|th)": _day_of_month,
    r"(?:the )?day before yesterday": lambda today: _around(today, "day", 2),
    rf"(?:the )?{_UNIT} before last": lambda today, unit: _around(today, unit, 2),
    rf"({NUMBER}) (day|week|month)s? ago": lambda today, count, unit: _around(today, unit, number(count)),
    rf"{_WEEKDAY} (?:of )?(last|this) week": _weekday_in,
    rf"(last|this) week (?:on )?{_WEEKDAY}": lambda today, which, name: _weekday_in(today, name, which),
    rf"(?:(?:last|past|previous) )?(?:a )?({NUMBER})(?: of)?[ -]?(?<![a-z])(h|hrs?|d|w)": lambda _, count, unit: Period(
        days=number(count) * _DAYS_IN[unit[0]]
    ),
    rf"(?:(?:last|past|previous) )?(?:a )?(?!a )({NUMBER})(?: of)?[ -]?(hour|day|week|month)s?": lambda _, count, unit: (
        Period(days=number(count) * _DAYS_IN[unit[0]])
    ),
    r"(?:(?:this )?past|(?:in|over|during) the last|last(?= (?:day|hour|fortnight))) (hour|day|fortnight|week|month|quarter|year)": (
        lambda _, unit: Period(days=_DAYS_IN[unit[0]])
    ),
    r"overnight|last night": lambda _: Period(days=1),
    r"(?:this |(last) |the )?weekend": _weekend,
    rf"(?:last|previous|prior) {_UNIT}": lambda today, unit: _around(today, unit, 1),
    rf"(?:(?:the )?(?:start|beginning) of (?:this|the)|this|current|(?<!of )the) {_UNIT}(?: to date)?": _around,
    rf"{_UNIT}(?:[ -]to[ -]date| so far)": _around,
    r"new years? day": lambda today: _around(_latest(today, "jan", 1, None), "day"),
    r"christmas day": lambda today: _around(_latest(today, "dec", 25, None), "day"),
    r"(?<=since )(?:the )?new years?": lambda today: _around(today, "year"),
    r"(?<!end )(?<!rest )of the (week|month|year)": _around,
    r"([wmy])td": lambda today, unit: _around(today, {"w": "week", "m": "month", "y": "year"}[unit]),
    rf"q([1-4]){_YEAR}": _quarter,
    rf"(?!may (?:i|we|be|have)\b)(?:the month of |last )?{_MONTH}{_YEAR}": lambda today, month, year: _around(
        _latest(today, month, 1, year), "month"
    ),
    rf"(?:this )?(?:past )?((?:last )?{_WEEKDAY})": lambda today, words, _: _weekday(today, words),
    r"today|this morning|this afternoon": lambda today: _around(today, "day"),
    r"yesterday|yday": lambda today: _around(today, "day", 1),
    r"(?<=in )(20\d\d)": lambda _, year: _around(date(int(year), 1, 1), "year"),
}


def take_periods(text: str, today: date) -> tuple[str, list[Period]]:
    """Return the text with `§` for each period in it, and those periods. Raise ValueError for a date that cannot be."""
    found: list[Period] = []

    def mark(period: Period) -> str:
        found.append(period)
        return f"§{len(found) - 1}"

    def start(index: str) -> date:
        period = found[int(index)]
        return period.since or today - round(period.days or 0) * DAY

    def span(match: re.Match[str]) -> str:
        first, until = start(match[1]), found[int(match[2])].until
        if until and first >= until:
            # On a Wednesday, "from Monday to Friday" is last week's.
            if first - until >= WEEK:
                raise ValueError("the range ends before it starts")
            first -= WEEK
        return mark(Period(first, until))

    # These lengths name a thing, and not the days asked about.
    text = re.sub(rf"\b{NUMBER}[ -]?(?:hour|hr|h|minute|day) (?:window|limit|cap|quota)s?\b", "rate limit", text)
    text = re.sub(rf"\b{NUMBER}[ -]?(?:hour|hr|h|minute) (?=cach)", "", text)
    # In "jan 2 to 5", the month holds for both days.
    text = re.sub(rf"\b{_MONTH} {_NTH}(?:-| to | and | through ){_NTH}(?!\S)", r"\1 \2 to \1 \3", text)
    for pattern, read in _PHRASES.items():
        text = re.sub(rf"(?<!\S)(?:{pattern})(?!\S)", lambda match: mark(read(today, *match.groups())), text)  # noqa: B023
    text = re.sub(
        r"(?<!first )(?<!second )(?<!third )(?<!final )week of §(\d+)",
        lambda match: mark(_around(start(match[1]), "week")),
        text,
    )
    text = re.sub(r"between (§\d+) and", r"\1 to", text)
    text = re.sub(r"(?:from |between |since )?§(\d+) (?:to|through|thru|until|till) §(\d+)", span, text)
    text = re.sub(
        r"(?:since|starting(?: from)?|from(?= §\d+ (?:on|onwards?|to now|until now)\b))"
        r" (?:the )?(?:(?:start|beginning) of )?§(\d+)",
        lambda match: mark(Period(start(match[1]))),
        text,
    )
    periods = dict.fromkeys(found[int(index)] for index in re.findall(r"§(\d+)", text))
    return re.sub(r"§\d+", "§", text), list(periods)
