"""Find the number that an answer ends on, and compare it within a tolerance."""

from decimal import Decimal

import regex

from archetypes.compare.common.tasks import Outcome, Score, Spec
from archetypes.compare.scoring.notation import in_digits, plain_math
from archetypes.errors import InputError
from archetypes.parts.evidence.numbers import NUMBER, SCALE, number_value, scale_of

_QUANTITY = regex.compile(
    rf"(?<![\p{{Latin}}\d^]|\^-)(?P<digits>{NUMBER.pattern})"
    r"(?:(?:e| ?[x×*·⋅] ?10\^)(?P<exponent>[-+]?\d{1,3})(?!\d)"
    r"|\^(?P<power>[-+]?\d{1,3})(?!\d)"
    r"|(?:(?:[ -]| (?:and|и|целых) )(?P<over>\d{1,9}))?"
    r"(?:/| / )(?P<under>\d{1,30}+(?:\.\d{1,30}+)?+)(?![\d/]))?"
    rf"(?:(?P<thousands>k)\b| ?(?P<scale>{SCALE})\b)?",
    regex.V1,
)
_FINAL = regex.compile(
    r"(?:answer|ответ)[* ]{0,3}(?::|is\b)|^#### (?=[^\p{L}\n]+$)|\\boxed", regex.M
)
_BRACED = regex.compile(r"\{(?:[^{}]|\{[^{}]*+\})*+\}")
_ASIDE = regex.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_OR = regex.compile(r"\W*+(?:\p{L}+ )?(?:or|или)\W*|-")
_MAX_DIGITS = 400
# Floating-point noise, as in 0.1 + 0.2, is not a wrong answer. Whole numbers get no such slack.
_NOISE = Decimal("1e-12")


def number(spec: Spec, outcome: Outcome) -> Score:
    offered = _offered(outcome.answer)
    if len(offered) != 1:
        return Score(0.0, "offers more than one number" if offered else "gives no number")
    [given] = offered
    tolerance, is_share = read_tolerance(spec.get("tolerance", "0"))
    for wanted in map(read_number, spec["answers"]):
        allowed = tolerance * abs(wanted) if is_share else tolerance
        if wanted != wanted.to_integral_value() or given != given.to_integral_value():
            allowed += min(_NOISE * abs(wanted), Decimal("1e-6"))
        if abs(given - wanted) <= allowed:
            return Score(1.0, f"gives {given:f}, which is right")
    return Score(0.0, f"gives {given:f}, which is wrong")


def gsm8k(spec: Spec, outcome: Outcome) -> Score:
    """The benchmark's exact match is that of the final number."""
    score = number(spec, outcome)
    return Score(score.value, score.explanation, score.value, score.value)


def read_number(text: str) -> Decimal:
    """An expected number, which may carry a unit."""
    values = [_value(found) for found in _QUANTITY.finditer(in_digits(plain_math(text)))]
    if len(values) != 1 or values[0] is None:
        raise InputError(f"{text[:80]!r} is not one number")
    return values[0]


def read_tolerance(text: str) -> tuple[Decimal, bool]:
    """The amount, and whether it is a share of the expected number."""
    try:
        amount = read_number(text.removeprefix("+/-").removeprefix("+-"))
    except InputError:
        amount = Decimal(-1)
    if amount < 0:
        raise InputError(f"the tolerance {text[:80]!r} should look like 0.01 or 2%")
    return (amount / 100, True) if "%" in text else (amount, False)


def _offered(answer: str) -> set[Decimal]:
    """The number after the last `Answer:`, or else the last; and one joined to it by `or`."""
    text = in_digits(plain_math(answer))
    _, *marked = _FINAL.split(text)
    final = marked[-1].lstrip("*:$ \r\n") if marked else ""
    final = in_digits(box[0] if (box := _BRACED.match(final)) else final.partition("\n")[0])
    for part in _ASIDE.sub(" ", final), final, _ASIDE.sub(" ", text), text:
        result = part.rpartition("=")[2]
        if found := list(_QUANTITY.finditer(result)):
            leads = bool(final) and not any(map(str.isalpha, result[: found[0].start()]))
            pair = found[:2] if leads else found[-2:]
            if len(pair) == 2 and not _OR.fullmatch(result[pair[0].end() : pair[1].start()]):
                pair = pair[:1] if leads else pair[1:]
            return {value for value in map(_value, pair) if value is not None}
    return set()


def _value(found: regex.Match[str]) -> Decimal | None:
    value = number_value(found["digits"]) if len(found[0]) <= _MAX_DIGITS else None
    under = Decimal(found["under"] or 1)
    if value is None or not under or (found["power"] and not value):
        return None
    if found["over"] and (int(found["over"]) >= under or value != value.to_integral_value()):
        return int(found["over"]) / under  # no mixed number, but a number and then a fraction
    if found["over"]:
        value += (int(found["over"]) / under).copy_sign(value)
    elif found["under"]:
        value /= under
    elif found["power"]:
        value = (abs(value) ** int(found["power"])).copy_sign(value)
    zeros = int(found["exponent"] or 0) + (3 if found["thousands"] else scale_of(found["scale"]))
    return value.scaleb(zeros) if zeros else value
