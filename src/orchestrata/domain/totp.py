"""The parameters and results of the methods on the second factor."""

from msgspec import Struct

from orchestrata.domain.requests import Params


class Code(Params, frozen=True):
    code: str


class Enrolment(Struct, frozen=True):
    secret: str
    uri: str


class FactorStatus(Struct, frozen=True):
    enrolled: bool
    since: str | None = None
