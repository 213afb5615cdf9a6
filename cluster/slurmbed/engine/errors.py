"""The ways in which a request to an engine fails."""

from slurmbed.base.errors import EngineError


class Refused(EngineError):
    """The engine answered, and said no."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class SubnetTaken(Refused):
    """Another network has some of the addresses."""


class Unanswered(EngineError):
    """The engine cannot be reached. Without `advice`, the message refers to the doctor."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem} {advice or '`slurmbed doctor` says what is missing.'}")
        self.problem, self.advice = problem, advice


class Wedged(Unanswered):
    """The engine takes requests, and no longer answers the simplest."""
