"""Whether the suite still matches its lock, in the parts that travel between machines."""

from pathlib import Path

from attrs import frozen

from multivon_report.core.analysis.pairing import pair_evaluators
from multivon_report.core.definitions import evaluators_from_lock
from multivon_report.core.errors import WRONG_SHAPE, UserError
from multivon_report.core.files import MIB, parse_json, read_bytes
from multivon_report.core.privacy import clean
from multivon_report.core.render.words import quote
from multivon_report.core.run import Evaluator, Run

MAX_LOCK_BYTES = 16 * MIB


@frozen
class Lock:
    suite: str
    case_count: int
    cases_hash: str | None
    evaluators: tuple[Evaluator, ...]

    def drift(self, run: Run, cases_hash: str | None) -> tuple[str, ...]:
        found = []
        if clean(self.suite) != run.suite:
            found.append(f"suite name {quote(self.suite)} → {quote(run.suite)}")
        if self.case_count != len(run.cases):
            found.append(f"cases {self.case_count} → {len(run.cases)}")
        elif self.cases_hash != cases_hash:
            found.append("a case's input, expected output or context, or the order of cases")
        columns, removed = pair_evaluators(self.evaluators, run.evaluators)
        found += [f"{quote(evaluator.name)} removed" for evaluator in removed]
        for column in columns:
            changes = ["added"] if column.base is None else column.changes
            found += [f"{quote(column.name)} {change}" for change in changes]
        return tuple(map(clean, found))


def read_lock(path: Path) -> Lock:
    data = parse_json(read_bytes(path, "lock", MAX_LOCK_BYTES), f"The lock {path}")
    try:
        evaluators = evaluators_from_lock(data["evaluators"])
        return Lock(
            str(data["suite_name"]), int(data["case_count"]), data["cases_hash"], evaluators
        )
    except WRONG_SHAPE as error:
        raise UserError(
            f"{path} is not a suite lock ({type(error).__name__}: {str(error)[:100]}). "
            "Write one with suite.write_lock(path)."
        ) from error
