from contextlib import suppress
from decimal import ROUND_CEILING, Context, Decimal
from random import Random

import pytest

from bayplan.model.quantity import describe_units, format_millis, parse_millis, parse_units

SUFFIXES = {
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGT", 1)},
    **{letter: Decimal(1000) ** power for power, letter in enumerate("num", -3)},
    **{letter: Decimal(1000) ** power for power, letter in enumerate("kMGT", 1)},
    "": Decimal(1),
    "e3": Decimal(1000),
    "E-2": Decimal("0.01"),
    "e+1": Decimal(10),
}


@pytest.mark.parametrize(
    ("resource", "text", "units"),
    [
        ("cpu", "1", 1000),
        ("cpu", "1.", 1000),
        ("cpu", ".5", 500),
        ("cpu", "+250m", 250),
        ("cpu", "0.0001", 1),
        ("cpu", "1n", 1),
        ("cpu", 0.1, 100),
        ("cpu", 1.1, 1100),
        ("memory", "100m", 1),
        ("memory", "1.5Gi", 1_610_612_736),
        ("memory", "1G", 10**9),
        ("memory", "1E", 10**18),
        ("memory", "1E3", 1000),
        ("memory", "9007199254740993", 2**53 + 1),
        ("memory", "16Ei", 2**63 - 1),
        ("memory", "1e999999999", 2**63 - 1),
    ],
)
def test_a_quantity_is_exact_and_rounds_up(resource, text, units):
    assert parse_units(resource, text) == units


@pytest.mark.parametrize("text", ["", "1GB", "1 Gi", "one", "1,5", "0x10"])
def test_a_bad_shape_is_refused_in_the_servers_words(text):
    with pytest.raises(ValueError, match="quantities must match the regular expression"):
        parse_millis(text)


@pytest.mark.parametrize("text", ["1K", "1mi", "1ki", "1MM"])
def test_an_unknown_suffix_is_refused_in_the_servers_words(text):
    with pytest.raises(ValueError, match="unable to parse quantity's suffix"):
        parse_millis(text)


def test_random_quantities_agree_with_decimal_arithmetic_and_survive_printing():
    dice, exact = Random(0), Context(prec=60)
    for _ in range(2000):
        number = f"{dice.randrange(10 ** dice.randint(1, 5))}.{dice.randrange(10**4):04}"
        suffix = dice.choice(list(SUFFIXES))
        thousandths = exact.multiply(Decimal(number), SUFFIXES[suffix] * 1000)
        millis = int(thousandths.to_integral_value(ROUND_CEILING))

        assert parse_millis(number + suffix) == millis
        assert parse_millis(f"-{number}{suffix}") == -millis
        assert parse_millis(format_millis(dice.choice(("cpu", "memory")), millis)) == millis


@pytest.mark.parametrize(
    ("resource", "written", "printed"),
    [
        ("cpu", "1.5", "1500m"),
        ("cpu", "2000m", "2"),
        ("cpu", "0", "0"),
        ("memory", "1024Mi", "1Gi"),
        ("memory", "1.5Gi", "1536Mi"),
        ("memory", "1000M", "1G"),
        ("pods", "1024", "1024"),
    ],
)
def test_it_prints_as_the_server_does(resource, written, printed):
    assert format_millis(resource, parse_millis(written)) == printed


@pytest.mark.parametrize(
    ("resource", "written", "described"),
    [
        ("cpu", "0.25", "250m"),
        ("cpu", "3920m", "3.92"),
        ("memory", "7155392Ki", "6.82Gi"),
        ("memory", "0", "0"),
        ("example.com/gpu", "2048", "2048"),
    ],
)
def test_it_is_described_for_people(resource, written, described):
    assert describe_units(resource, parse_units(resource, written)) == described


def test_every_spelling_of_one_amount_gives_the_same():
    dice = Random(0)
    for _ in range(1000):
        digits, power = dice.randrange(10**6), dice.randint(-3, 9)
        plain = f"{Decimal(digits).scaleb(power):f}"
        spellings = (
            plain,
            f"+00{plain}",
            f"{digits}e{power}",
            f"{digits}.E{power:+}",
            float(plain),
        )

        assert set(map(parse_millis, spellings)) == {digits * 10 ** (power + 3)}


def test_random_text_is_a_quantity_within_64_bits_or_a_value_error():
    pieces = (*"0019..+-eEimkKMG _", "9" * 30, "\u0663", "\xb2", "inf", "\n")
    dice, accepted = Random(0), 0
    for _ in range(5000):
        text = "".join(dice.choices(pieces, k=dice.randint(1, 5)))
        with suppress(ValueError):
            assert abs(parse_units("memory", text)) < 2**63
            assert text.isascii()
            assert "_" not in text
            accepted += 1
    assert 500 < accepted < 4500
