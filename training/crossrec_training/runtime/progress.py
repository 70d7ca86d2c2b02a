"""Reports how far a run has come. The receiver may raise, which ends the run."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    receive: Callable[[float, str], None] = lambda share, phase: None
    start: float = 0.0
    end: float = 1.0
    phase: str = ""

    def __call__(self, share: float) -> None:
        if self.phase:
            self.receive(self._at(share), self.phase)

    def of_epoch(self, epoch: tuple[int, int, object]) -> None:
        """Takes a fit's number of finished epochs, and of all its epochs."""
        self(epoch[0] / epoch[1])

    def part(self, start: float, end: float, phase: str | None = None) -> "Progress":
        """The progress of a step that takes this stretch of the whole."""
        part = Progress(self.receive, self._at(start), self._at(end), phase or self.phase)
        part(0)
        return part

    def _at(self, share: float) -> float:
        return self.start + min(share, 1) * (self.end - self.start)
