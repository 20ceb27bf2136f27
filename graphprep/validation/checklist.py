"""Running checks in order, each only if those that it relies on have passed."""

from collections.abc import Callable

from graphprep.runtime.workers import Workers
from graphprep.validation.report import Check, CheckFailure, CheckWarning


class Checklist:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.checks: dict[str, Check] = {}

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks.values() if check.status == "failed"]

    def warn(self, name: str, finding: str | None) -> None:
        """For a check that is reported only when it finds something."""
        if finding:
            self.checks[name] = Check(name, "warning", finding)

    def run(self, name: str, function: Callable[[], str], after: str = "") -> None:
        """`after` names the checks that must have passed for this one to be safe to run."""
        if unmet := [n for n in after.split() if self.checks[n].status != "passed"]:
            self.checks[name] = Check(name, "skipped", f"it needs {unmet[0]} to pass")
            return

        def job() -> Check:
            try:
                return Check(name, "passed", function())
            except CheckWarning as warning:
                return Check(name, "warning", str(warning))
            except CheckFailure as fault:
                return Check(name, "failed", str(fault))

        (self.checks[name],) = self._workers.run([job])
