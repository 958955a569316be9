"""Which items a filter lets through."""

import numpy as np

from app.engine.arrays import Floats, Mask
from app.engine.catalog import Domain
from app.engine.columns import Labels
from app.engine.query import Condition, Filter
from app.engine.text import label
from app.errors import SegueError, shown, unknown


def matching(domain: Domain, conditions: Filter) -> Mask:
    mask = np.ones(len(domain), bool)
    for name, condition in conditions.items():
        if name in domain.numbers:
            _narrow_by_number(mask, name, domain.numbers[name], condition)
        elif name in domain.labels:
            _narrow_by_label(mask, name, domain.labels[name], condition)
        else:
            raise SegueError(unknown("filter key", name, [*domain.numbers, *domain.labels]))
    return mask


def _narrow_by_number(mask: Mask, name: str, values: Floats, condition: Condition) -> None:
    if condition.gte is not None:
        mask &= values >= condition.gte
    if condition.lte is not None:
        mask &= values <= condition.lte
    if condition.any is not None:
        mask &= np.isin(values, _numbers(name, condition.any))
    if condition.none:
        mask &= ~np.isin(values, _numbers(name, condition.none))
    if condition.all:
        wanted = _numbers(name, condition.all)
        mask &= (values == min(wanted)) & (values == max(wanted))


def _numbers(name: str, texts: list[str]) -> list[float]:
    numbers = []
    for text in texts:
        try:
            numbers.append(float(text))
        except ValueError:
            raise SegueError(f"filter.{name}: {shown(text)} is not a number.") from None
    return numbers


def _narrow_by_label(mask: Mask, name: str, labels: Labels, condition: Condition) -> None:
    if condition.gte is not None or condition.lte is not None:
        raise SegueError(f"filter.{name}: gte and lte need a column of numbers; use any or none.")
    required = [[wanted] for wanted in {*map(label, condition.all or [])}]
    if condition.any is not None:
        required.append(list({*map(label, condition.any)}))
    for choices in required:
        holds = np.zeros_like(mask)
        for choice in choices:
            holds[labels.rows_with(choice)] = True
        mask &= holds
    for unwanted in {*map(label, condition.none or [])}:
        mask[labels.rows_with(unwanted)] = False
