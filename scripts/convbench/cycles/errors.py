"""Errors that end one case, not the command."""

from convbench.errors import CommandError


class ModelError(CommandError):
    """`outcome` is a status of the report's `not_measured`."""

    def __init__(self, message: str, outcome: str = "failed") -> None:
        super().__init__(message)
        self.outcome = outcome
