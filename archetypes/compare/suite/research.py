"""Reports on public works, from sources of which two disagree."""

from archetypes.compare.scoring.suite.reports import Fact, Subject, report_spec
from archetypes.compare.suite.world import Inventor, Problem

_PROMPT = "Answer with a short report. After each fact, put its source's id in square brackets."
_QUESTIONS = {
    "Bridge": "Write a report on the {}: who designed it, when it opened, its cost and its length. "
    "Say where the sources disagree.",
    "Canal": "What is known about the {}? Cover its designer, opening year, cost and length, "
    "and point out any conflict between sources.",
    "Tunnel": "Research the {}. I need the length, the cost, the year it opened and the designer. "
    "Flag anything that is disputed.",
    "Pier": "Brief me on the {}: designer, year of opening, cost, length. Do the sources agree?",
    "Dam": "Review the sources on the {} for its cost, length, designer and opening year, "
    "noting any that contradict each other.",
}


def invent(inventor: Inventor) -> list[Problem]:
    subjects = [_subject(inventor, kind) for kind in _QUESTIONS]
    problems = []
    for (kind, question), subject in zip(_QUESTIONS.items(), subjects, strict=True):
        facts = f"{', '.join(fact.value for fact in subject.facts)}; against {subject.rumour.value}"
        scoring = report_spec(subject, subjects, facts)
        problems.append(Problem(question.format(f"{subject.name} {kind}"), facts, scoring, _PROMPT))
    return problems


def _subject(inventor: Inventor, kind: str) -> Subject:
    name, designer = inventor.names(2)
    [year], [cost] = inventor.numbers(1, 1800, 1899), inventor.numbers(1, 2000, 4999)
    length, rumoured = inventor.numbers(2, 200, 999)
    work = f"{name} {kind}"

    def fact(value: object, title: str, text: str) -> Fact:
        return Fact(str(value), inventor.document(title, text))

    return Subject(
        name,
        facts=(
            fact(designer, "Guild register", f"The {work} was designed by {designer}."),
            fact(year, "Town chronicle", f"The {work} opened in {year}."),
            fact(cost, "Treasury accounts", f"The {work} cost {cost} crowns."),
            fact(
                length, "Official survey", f"The measured length of the {work} is {length} metres."
            ),
        ),
        rumour=fact(
            rumoured, "Tavern tale", f"Some say the length of the {work} is {rumoured} metres."
        ),
    )
