import pytest
from hypothesis import given
from hypothesis import strategies as st

from dqn.config import FIELDS
from dqn.errors import UserError
from dqn.values import read_count, read_value, write_value


@pytest.mark.parametrize(
    "text",
    [
        "2500000",
        "2_500_000",
        "2,500,000",
        "2 500 000",
        "2.5e6",
        "2.5E+06",
        "2.5M",
        "2.5m",
        "2500k",
        " 2.5 M ",
    ],
)
def test_counts_as_people_write_them(text):
    assert read_count(text) == 2_500_000


@pytest.mark.parametrize(
    "text", ["", "many", "2.5", "2,5M", "25,00", "1e999", "nan", "1.0005k", "100.000", "2.500.000"]
)
def test_what_is_no_whole_number_or_ambiguous_is_refused(text):
    with pytest.raises(UserError, match="--steps"):
        read_count(text, "--steps")


@given(st.integers(0, 10**12) | st.integers(0, 10**5).map(lambda count: count * 100))
def test_a_written_count_reads_back(count):
    assert read_count(write_value(count)) == count


@given(st.floats(1e-12, 1e3))
def test_a_written_number_reads_back(number):
    assert read_value(FIELDS["learning_rate"], write_value(number)) == number


def test_python_values_are_read_like_text():
    assert read_value(FIELDS["steps"], 1e6) == 1_000_000
    assert read_value(FIELDS["network"], 2013) == "2013"
    assert read_value(FIELDS["double"], "False") is False
    assert read_value(FIELDS["stop_at_score"], None) is None
