"""Whether the suite still matches its lock."""

from multivon_report.core.analysis.pairing import pair_evaluators
from multivon_report.core.model import findings
from multivon_report.core.model.findings import DefinitionChange, Finding
from multivon_report.core.model.suite import Lock, Suite


def lock_drift(lock: Lock, suite: Suite) -> tuple[Finding, ...]:
    found: list[Finding] = []
    if lock.suite != suite.name:
        found.append(findings.SuiteDrifted(DefinitionChange("name", lock.suite, suite.name)))
    if lock.case_count != len(suite.cases):
        counts = DefinitionChange("count", str(lock.case_count), str(len(suite.cases)))
        found.append(findings.SuiteDrifted(counts))
    elif lock.cases_hash != suite.cases_hash:
        found.append(findings.SuiteDrifted(DefinitionChange("content", "", "")))
    found += [
        findings.EvaluatorDrifted(pair.name, not pair.base, not pair.head, pair.changes)
        for pair in pair_evaluators(lock.evaluators, suite.evaluators)
        if not pair.unchanged
    ]
    return tuple(found)
