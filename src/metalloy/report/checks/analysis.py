"""Has a cohort sent the file of another analysis? Our own files' sidecars say what was fitted."""

from collections import Counter
from collections.abc import Sequence

from metalloy.report.checks.outcome import Outcome, advice, listed, not_checked
from metalloy.report.evidence import CohortRecord, Evidence


def check_analysis(evidence: Evidence) -> list[Outcome]:
    known = [cohort for cohort in evidence.cohorts if cohort.model]
    on_own_scale = list(filter(_is_on_own_scale, known))
    return [
        _judge(cohort, known, on_own_scale)
        if cohort.model
        else not_checked("that needs the sidecar of a file from metalloy")
        for cohort in evidence.cohorts
    ]


def _is_on_own_scale(cohort: CohortRecord) -> bool:
    converted = cohort.linear_scale or cohort.settings.get("rescale", 1) != 1
    return not (converted or cohort.by_sample_size)


def _judge(
    cohort: CohortRecord, known: Sequence[CohortRecord], on_own_scale: Sequence[CohortRecord]
) -> Outcome:
    seen = f"It is a {cohort.model} fit of {cohort.trait}"
    others = [other for other in on_own_scale if other.model != cohort.model]
    if any(cohort is each for each in on_own_scale) and 2 * len(others) >= len(on_own_scale):
        models = sorted({str(other.model) for other in others})
        names = listed([other.name for other in others])
        seen += f", unlike the {' or '.join(models)} fit of {names}."
        if "linear" in (cohort.model, *models):
            return "error", (
                f"{seen} Their effects are on different scales, so ask for the file of the agreed "
                f"model. {advice(cohort.name, 'analysis')}"
            )
        return "warning", f"{seen} Odds and hazard ratios agree only if the event is rare."
    # Sites may name one trait differently, so only a lone name among equal ones is suspect.
    traits = Counter(str(other.trait).casefold() for other in known)
    usual, count = traits.most_common(1)[0]
    if traits[str(cohort.trait).casefold()] == 1 and count > max(1, len(known) / 2):
        name = next(other.trait for other in known if str(other.trait).casefold() == usual)
        return "warning", f"{seen}, where most cohorts fitted {name}. Check that it is that trait."
    return "ok", f"{seen}."
