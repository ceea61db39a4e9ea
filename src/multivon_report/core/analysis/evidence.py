"""The value of each measure that a rule may name, and the sentence behind it."""

from collections.abc import Sequence

from attrs import field, frozen

from multivon_report.core.analysis.comparison import Comparison, Scope
from multivon_report.core.analysis.confirmation import Alarm, Kind, Outcomes, stands
from multivon_report.core.policy.measures import Measure
from multivon_report.core.policy.rules import Policy
from multivon_report.core.render import words
from multivon_report.core.render.words import count, quote
from multivon_report.core.report import Confirmation, Staleness

_MOST_CASES_DROPPED = 0.1


@frozen
class Circumstances:
    """What the gate needs to know beyond the two runs."""

    problems: Sequence[str] = ()  # each makes the job inconclusive
    cost_usd: float | None = None
    lock_drift: tuple[str, ...] | None = None
    staleness: Staleness | None = None
    needs_pairs: bool = True  # not in an audit of nothing but added or edited cases


@frozen
class Figure:
    value: float | None
    sentence: str = ""


@frozen
class Evidence:
    comparison: Comparison
    policy: Policy
    circumstances: Circumstances = field(factory=Circumstances)
    outcomes: Outcomes = field(factory=dict)

    def value(self, measure: Measure) -> float | None:
        return self.figure(measure).value

    def figure(self, measure: Measure) -> Figure:
        if sentences := self._findings(measure):
            more = f" And {len(sentences) - 2} more." if len(sentences) > 2 else ""
            return Figure(True, " ".join(sentences[:2]) + more)
        return Figure(False) if sentences is not None else self._number(measure)

    def regressed(self) -> list[str]:
        names = (column.name for column in self.comparison.comparable)
        return [n for n in names if stands(self.outcomes.get(Alarm(Kind.REGRESSION, Scope(n))))]

    def _findings(self, measure: Measure) -> list[str] | None:
        """For a condition: a sentence for each reason why it holds."""
        match measure.name:
            case "regression":
                return list(map(self._regression, self.regressed()))
            case "safety_regression":
                return list(map(self._regression, filter(self.policy.is_safety, self.regressed())))
            case "evaluator.regressed" if self.comparison.shift(measure.scope):
                return [self._regression(n) for n in self.regressed() if n == measure.subject]
            case "inconclusive":
                return list(self.circumstances.problems)
            case "safety_break":
                return [text for c in self.comparison.comparable if (text := self._break(c.name))]
            case "new_crashes":
                return self._crashes()
            case "suite_weakened":
                return self._weakenings()
            case "lock_drift" if (drift := self.circumstances.lock_drift) is not None:
                return [f"The lock drifted: {change}." for change in drift]
        return None

    def _number(self, measure: Measure) -> Figure:
        comparison, scope = self.comparison, measure.scope
        subject = f" of {quote(measure.subject)}" if measure.subject else ""
        match measure.name.rpartition(".")[2]:
            case "pass_rate" if rate := comparison.rate(scope):
                text = f"The pass rate{subject} is {words.percent(rate.value)}."
                return Figure(round(rate.value, 12), text)
            case "delta_pp" | "pass_rate_delta_pp" if shift := comparison.shift(scope):
                outcome = self.outcomes.get(Alarm(Kind.DROP, scope), Confirmation.NOT_NEEDED)
                text = f"The pass rate{subject} changed by {words.points(shift.delta_pp)}"
                text += (
                    f" over {count(len(shift.moves), 'paired case')}{words.confirmation(outcome)}."
                )
                return Figure(shift.delta_pp if stands(outcome) else 0.0, text)
            case "p_value" if shift := comparison.shift(scope):
                return Figure(
                    shift.p_value, f"The p-value{subject} is {words.p_value(shift.p_value)}."
                )
            case "cost_usd" if (usd := self.circumstances.cost_usd) is not None:
                return Figure(usd, f"The job cost `{words.dollars(usd)}`.")
            case "cost_delta_x" if (ratio := comparison.cost_ratio) is not None:
                return Figure(ratio, f"A trial costs {ratio:.2f}× what it did.")
            case "changed" | "added" | "removed" as how:
                prompts = getattr(self.circumstances.staleness, how, None)
                return Figure(prompts, f"Staleness: {count(prompts or 0, 'prompt')} {how}.")
        return Figure(None)

    def _regression(self, name: str) -> str:
        shift = self.comparison.shift(Scope(name))
        assert shift
        outcome = words.confirmation(self.outcomes[Alarm(Kind.REGRESSION, Scope(name))])
        return (
            f"{quote(name)} regressed by {abs(shift.delta_pp):.1f}pp, "
            f"p = {words.p_value(shift.p_value)}{outcome}."
        )

    def standing(self, kind: Kind, evaluator: str) -> list[Confirmation]:
        return [
            outcome
            for alarm, outcome in self.outcomes.items()
            if alarm.kind is kind and alarm.scope.evaluator == evaluator and stands(outcome)
        ]

    def _break(self, name: str) -> str:
        broke, fixed = self.standing(Kind.BREAK, name), self.standing(Kind.FIX, name)
        if len(broke) <= len(fixed):
            return ""
        others = f" and was fixed on {len(fixed)}" if fixed else ""
        outcome = words.confirmation(broke[0])
        return f"{quote(name)} broke on {count(len(broke), 'case')}{others}{outcome}."

    def _crashes(self) -> list[str]:
        crashes = self.comparison.new_crashes
        if not crashes:
            return []
        return [
            f"The model function now fails on {count(len(crashes), 'case')} that the baseline "
            f"answered: {quote(crashes[0].head.trials[0].error)}."
        ]

    def _weakenings(self) -> list[str]:
        comparison = self.comparison
        found = [f"{quote(ev.name)} was removed." for ev in comparison.removed_evaluators]
        found += [
            f"{quote(column.name)} was redefined ({', '.join(column.changes[:3])})."
            for column in comparison.columns
            if column.changes
        ]
        dropped = len(comparison.pairing.removed) + len(comparison.pairing.edited)
        if comparison.base and dropped > _MOST_CASES_DROPPED * len(comparison.base.cases):
            found.append(f"{dropped} of {len(comparison.base.cases)} cases were removed or edited.")
        return found
