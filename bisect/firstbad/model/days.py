"""Helpers for dates, which are always in UTC."""

from datetime import UTC, date, datetime, time, timedelta


def today() -> date:
    return datetime.now(UTC).date()


def parse_day(value: object) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return today() if str(value).lower() == "today" else date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("write a date as 2023-06-21, or `today`") from None


def end_of_day(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time(), UTC)
