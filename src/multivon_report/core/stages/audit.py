"""Measures only the cases that a change can affect."""

import time
from collections.abc import Sequence

from attrs import evolve

from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.audit.impact import Assessor, looks_inert
from multivon_report.core.model.audit import AuditScope, Impact
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.suite import FileUse, Side
from multivon_report.core.model.trial import Purpose
from multivon_report.core.sampling import audit
from multivon_report.core.stages.measure import Measurement, follow_up, measurement_so_far
from multivon_report.core.stages.testbed import Testbed
from multivon_report.core.worker.protocol import ANY_FILE

_MOST_FILES = 300  # each takes git calls to look into, and so large a change affects everything


def measure_audit(testbed: Testbed) -> Measurement:
    inputs, log = testbed.inputs, testbed.log
    assert inputs.repo
    plan = testbed.load_head()
    deadline = time.monotonic() + inputs.settings.audit_seconds
    changed = inputs.changed_since(inputs.diff_base)
    project = inputs.repo.relative(inputs.settings.project) or "."
    files = _file_use(testbed, plan, changed)
    if inputs.settings.prepare or inputs.settings.baseline_setup or ANY_FILE in files.probed:
        files |= FileUse(opened=tuple(changed))  # a program may read any file
    assessor = Assessor(inputs.repo, inputs.diff_base, inputs.suite_path, project, files)
    tools = {
        tool
        for suite in filter(None, (plan.head, plan.base))
        for case in suite.cases
        for tool in audit.tools_of(case, suite.side, log)
    }
    impacts = [impact for path in changed[:_MOST_FILES] if (impact := assessor.assess(path, tools))]
    impacts += [Impact(path, "more files") for path in changed[_MOST_FILES:]]
    scope = AuditScope(inputs.diff_base, len(changed), tuple(impacts), len(plan.head.cases))
    if scope.unaffected:
        return evolve(measurement_so_far(testbed, JobFacts()), audit=scope)
    plan = testbed.load_baseline()
    impacts = [_narrowed(impact, plan, assessor) for impact in impacts]

    def run_in_time(keys: Sequence[str]) -> int:
        testbed.sample(audit.within_time(plan, log, keys, deadline, time.monotonic))
        return sum(not log.results(Side.HEAD, key) for key in keys)

    selected, others = audit.select(plan, log, impacts)
    left_out = run_in_time(selected)
    widened = bool(others) and not left_out and audit.worse_but_unclear(plan, log)
    if widened:
        left_out = run_in_time(others)
    scope = evolve(scope, impacts=tuple(impacts), widened=widened, left_out=left_out)
    needs_pairs = any(impact.everything or impact.tools for impact in impacts)
    return evolve(follow_up(testbed, needs_pairs=needs_pairs), audit=scope)


def _file_use(testbed: Testbed, plan: Plan, changed: Sequence[str]) -> FileUse:
    stored = testbed.stored
    # A saved run may be older than the code that uses a file; a cached one is of this very base.
    known = stored and plan.baseline is BaselineKind.CACHED and all(stored.trials.values())
    if not known and any(map(looks_inert, changed)):
        testbed.sample(audit.probe(plan, testbed.log))
        if any(t.failure for t in testbed.log if t.request.purpose is Purpose.PROBE):
            # It may have failed on one of those very files.
            return testbed.head.files | FileUse(opened=tuple(changed))
    return testbed.head.files | (stored.suite.files if stored else FileUse())


def _narrowed(impact: Impact, plan: Plan, assessor: Assessor) -> Impact:
    """A data file in which only cases changed affects only those cases."""
    if not (plan.base and impact.everything and impact.lines):
        return impact
    touched = (*plan.cases.added, *plan.cases.removed, *(pair.head for pair in plan.cases.edited))
    if assessor.holds_only_cases(impact, [case.input for case in touched]):
        return evolve(impact, surface="the suite's cases", everything=False)
    return impact
