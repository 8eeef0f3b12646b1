"""Estimates as CSV, with every digit kept."""

import operator
from dataclasses import fields

from ringnavd.heading.estimate import Estimate

ESTIMATE_FIELDS = tuple(field.name for field in fields(Estimate))
HEADER = ",".join(ESTIMATE_FIELDS) + "\n"

_values = operator.attrgetter(*ESTIMATE_FIELDS)


def csv_line(estimate: Estimate) -> str:
    return ",".join(map(str, _values(estimate))) + "\n"
