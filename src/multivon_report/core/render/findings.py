"""The sentence for each finding."""

from collections.abc import Sequence

from multivon_report.core.model import findings
from multivon_report.core.model.findings import DefinitionChange, Finding
from multivon_report.core.model.suite import Side
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.render import words
from multivon_report.core.render.words import count, quote, quote_error

_READABLE_PARTS = ("class", "threshold", "judge", "calibrated threshold")  # the rest are digests
_BY_BASE = " as the base defines it"


def sentences(found: Sequence[Finding]) -> str:
    """The first two, and how many more there are."""
    worded = list(dict.fromkeys(map(sentence, found)))
    more = f" And {len(worded) - 2} more." if len(worded) > 2 else ""
    return " ".join(worded[:2]) + more


def sentence(finding: Finding) -> str:
    match finding:
        case findings.Regressed(name, _, _, confirmation, by_base, _, fell) if fell:
            return (
                f"{quote(name)} regressed{_BY_BASE * by_base}: in follow-up runs it fails more "
                f"often on {count(fell, 'case')}{words.confirmation(confirmation)}."
            )
        case findings.Regressed(name, _, _, confirmation, by_base, (fell, total)):
            return (
                f"{quote(name)} regressed{_BY_BASE * by_base} on {fell} of {count(total, 'case')}"
                f"{words.confirmation(confirmation)}."
            )
        case findings.Regressed(name, delta_pp, p_value, confirmation, by_base):
            return (
                f"{quote(name)} regressed by {abs(delta_pp):.1f}pp{_BY_BASE * by_base}, "
                f"{words.p_is(p_value)}{words.confirmation(confirmation)}."
            )
        case findings.Broke(name, cases, fixed, confirmation):
            others = f" and was fixed on {fixed}" if fixed else ""
            outcome = words.confirmation(confirmation)
            return f"{quote(name)} broke on {count(cases, 'case')}{others}{outcome}."
        case findings.UnpairedFailures(name, cases):
            return f"{quote(name)} fails on {count(cases, 'case')} with no baseline result."
        case findings.FormerCasesFell(name, cases, confirmation):
            return (
                f"{quote(name)} fell on {count(cases, 'case')} that this change removes or "
                f"edits{words.confirmation(confirmation)}."
            )
        case findings.ThresholdCrossed(threshold, before, after, confirmation):
            return (
                f"The pass rate fell from {words.percent(before)} to {words.percent(after)}, below "
                f"the suite's `fail_threshold` of {words.percent(threshold)}"
                f"{words.confirmation(confirmation)}."
            )
        case findings.BaselineFell(name, delta_pp):
            return (
                f"The baseline itself has fallen by {abs(delta_pp):.1f}pp on {quote(name)} since "
                "its stored run, so something outside git has changed. If that is meant, run with "
                "`--no-cache`."
            )
        case findings.Crashes(cases, always, _, share, cause):
            runs = "" if always == cases else f", in {words.percent(share)} of all runs"
            return (
                f"The model function now fails on {count(cases, 'case')} that the baseline "
                f"answered{runs}: {quote_error(cause)}."
            )
        case findings.NewCasesCrash(cases, cause):
            return f"The model function fails on {count(cases, 'new case')}: {quote_error(cause)}."
        case findings.CoverageLost(name, cases, cause, confirmation):
            return (
                f"{quote(name)} errs or skips on {count(cases, 'case')} that it graded on the "
                f"baseline{words.confirmation(confirmation)}{_because(cause)}."
            )
        case findings.EvaluatorRemoved(name):
            return f"{quote(name)} was removed."
        case findings.SuiteRemoved(name):
            return f"The suite {quote(name)} was removed."
        case findings.EvaluatorRedefined(name, changes):
            return f"{quote(name)} was redefined ({', '.join(_changes(changes)[:3])})."
        case findings.CasesDropped(dropped, total):
            return f"{dropped} of {total} cases were removed or edited."
        case findings.SuiteDrifted() | findings.EvaluatorDrifted():
            return " ".join(f"The lock drifted: {line}." for line in drift_lines(finding))
        case findings.Figure(measure, subject, value):
            return _figure(measure, _of(subject), value)
        case findings.PassRateChange(subject, delta_pp, cases, confirmation, by_base):
            return (
                f"The pass rate{_of(subject)}{_BY_BASE * by_base} changed by "
                f"{words.points(delta_pp)} over "
                f"{count(cases, 'paired case')}{words.confirmation(confirmation)}."
            )
        case findings.AmountChange(measure, subject, value, before, after, confirmation):
            outcome = words.confirmation(confirmation)
            if subject is None:
                name = measure.removesuffix("_delta_x")
                change = f"{words.amount(name, before)} to {words.amount(name, after)}"
                return f"{words.amount_name(name)} went from {change}, {value:.2f}×{outcome}."
            p = f", {words.p_is(value)}" if measure.endswith("p_value") else ""
            change = f"{words.score(before)} to {words.score(after)}"
            return f"The score{_of(subject)} went from {change}{p}{outcome}."
    return _problem(finding) or _note(finding)


def _problem(finding: Finding) -> str:
    match finding:
        case findings.CasesLost(names, lost, kept, side, cause):
            return (
                f"{', '.join(map(quote, names))} lost {lost} of {lost + kept} cases to errors or "
                f"new skips on the {side}{_because(cause)}."
            )
        case findings.NothingMeasured():
            return "Nothing was measured: every evaluator skipped every case."
        case findings.UnweighedFailure(name, cause):
            return f"{quote(name)} fails on a case that the baseline lost: {quote_error(cause)}."
        case findings.NothingPasses():
            return "No evaluator passes any case on either side, so a harm could not show."
        case findings.BaselineOverwritten(name):
            return f"The setup command put the head's {quote(name)} into the baseline."
        case findings.NothingInCommon(what):
            return f"No {what} is the same on both sides, so nothing could be compared."
        case findings.RerunsFailed():
            return "An alarm could be neither confirmed nor cleared: most of its reruns failed."
        case findings.RuleLacksCases(rule):
            return f"Cases that the rule {quote(rule)} needs ended in errors."
        case findings.SideFailed(side, cause):
            verb = "finish" if side is Side.HEAD else "run"
            return f"The {side} could not {verb}: {quote_error(excerpt(cause))}."
        case findings.FileLacking(name):
            return (
                f"The suite reads {quote(name)}, which git ignores, so a commit's own checkout "
                "lacks it. If the project builds it, do that on each side with `--prepare COMMAND`."
                " Only if it is a download, let both sides read it with `--shared-files GLOB`."
            )
        case findings.StaleArtefact(name, source):
            return (
                f"The head's {quote(name)} is older than the changed {quote(source)} that it is "
                "built from. Build it again, or have `--prepare COMMAND` do that on each side."
            )
        case findings.LeftoverKept(name, source):
            return (
                f"`--prepare` kept the head's {quote(name)}, which is older than the changed "
                f"{quote(source)}. Have the command delete its earlier output first. If that file "
                "is a download, name it in `--shared-files`."
            )
        case findings.BudgetSpent(usd):
            return f"The budget of `{words.dollars(usd)}` ran out. Raise `--max-cost`."
        case findings.BudgetBlind(role, None):
            return (
                f"`--max-cost` cannot be kept: the {role} makes calls that we cannot see. "
                "Use the OpenAI or Anthropic SDK for them, or drop the cap."
            )
        case findings.BudgetBlind(_, str(model)):
            return (
                f"`--max-cost` cannot be kept: {quote(excerpt(model))} has no known price. "
                "Give one with `--prices MODEL=IN/OUT`."
            )
    return ""


def _note(finding: Finding) -> str:
    match finding:
        case findings.Worded(text):
            return text
        case findings.ErrorsLeftOut(trials, cause):
            return f"Errors in {count(trials, 'trial')} of the head are left out{_because(cause)}."
        case findings.CasesRedrawn():
            return "The suite draws its cases anew on every load. The head's draw was used."
        case findings.CasesUnpaired(cases, failing):
            return (
                f"The baseline has no result for {count(cases, 'case')}, of which {failing:,} "
                "failed on the head. They are in no Δ."
            )
        case findings.AddedCasesFail(evaluator, cases):
            return f"{quote(evaluator)} fails on {count(cases, 'added case')}, on both sides."
        case findings.PassesNothing(evaluator):
            return f"{quote(evaluator)} passes no case on either side, so it can show no drop."
        case findings.NotReproduced(subject, delta_pp):
            return (
                f"The change of {words.points(delta_pp)} in the pass rate{_of(subject)} did not "
                "reproduce on fresh runs."
            )
        case findings.AmountNotReproduced(amount, subject):
            name = words.amount_name(amount).lower()
            return f"The change in {name}{_of(subject)} did not reproduce on fresh runs."
        case findings.GateFileEdited(what, name):
            waits = "What loosens it waits" if what == "policy" else "That waits"
            return f"This change edits the {what} {quote(name)}. {waits} for the merge."
        case findings.KeyWaits(key):
            return f"This change edits `{key}` in `pyproject.toml`. That waits for the merge."
    raise TypeError(f"{finding!r} has no sentence")


def drift_lines(finding: Finding) -> list[str]:
    match finding:
        case findings.SuiteDrifted(DefinitionChange("name", before, after)):
            return [excerpt(f"suite name {quote(before)} → {quote(after)}")]
        case findings.SuiteDrifted(DefinitionChange("count", before, after)):
            return [f"cases {before} → {after}"]
        case findings.EvaluatorDrifted(name, added, removed, changes):
            how = ["added"] if added else ["removed"] if removed else _changes(changes)
            return [f"{quote(name)} {change}" for change in how]
    return ["a case's input, expected output or context, or the order of cases"]


def _because(cause: str) -> str:
    return f": {quote_error(cause)}" if cause else ""


def _of(subject: str | None) -> str:
    return f" of {quote(subject)}" if subject else ""


def _changes(changes: Sequence[DefinitionChange]) -> list[str]:
    return [
        excerpt(f"{change.part} {quote(change.before, 60)} → {quote(change.after, 60)}")
        if change.part in _READABLE_PARTS
        else quote(excerpt(change.part), 60)
        for change in sorted(changes, key=lambda change: change.part not in _READABLE_PARTS)
    ]


def _figure(measure: str, of_subject: str, value: float) -> str:
    match measure.rpartition(".")[2]:
        case "pass_rate":
            return f"The pass rate{of_subject} is {words.percent(value)}."
        case "score" | "baseline_score" as name:
            return f"The {name.replace('_', ' ')}{of_subject} is {words.score(value)}."
        case "p_value":
            return f"The p-value{of_subject} is {words.p_value(value)}."
        case "cost_usd":
            return f"The job cost `{words.dollars(value)}`."
        case "cost_delta_x":
            return f"A trial costs {value:.2f}× what it did."
        case how:
            return f"Staleness: {count(int(value), 'prompt')} {how}."
