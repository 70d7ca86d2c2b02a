"""The errors that users are meant to read. The API answers them with `status`; the CLI prints them."""

from collections.abc import Iterable


class CrossrecError(Exception):
    status = 500

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class InvalidInputError(CrossrecError):
    status = 422


class NotFoundError(CrossrecError):
    status = 404


class UnknownDomainError(NotFoundError):
    def __init__(self, domain: str, known: Iterable[str], *, field: str = "domain") -> None:
        names = ", ".join(sorted(known)) or "none yet"
        super().__init__(f"unknown domain {domain!r}; known domains: {names}", field=field)


class ConflictError(CrossrecError):
    status = 409


class CheckpointError(ConflictError):
    """A checkpoint is missing, damaged or from a later release."""


class UnavailableError(CrossrecError):
    """The database or the model store does not answer. Trying again later may work."""

    status = 503


class TrainingError(CrossrecError):
    """No usable model can be made from this data, or on this machine."""
