import pytest

from trimtab.files.errors import InputError
from trimtab.search import budget


def test_progress_follows_the_work_or_the_clock_whichever_is_further(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(budget.time, "perf_counter", lambda: now[0])
    ten_seconds = budget.Budget(10)
    now[0] += 4
    assert [ten_seconds.fraction(done, 100) for done in (10, 70, 200)] == [0.4, 0.7, 1]
    assert (ten_seconds.share(0.5).limit, ten_seconds.spent) == (3, False)
    now[0] += 7
    assert ten_seconds.spent


@pytest.mark.parametrize("limit", [0, -1, float("nan")])
def test_a_time_limit_must_be_positive(limit):
    with pytest.raises(InputError, match="time limit"):
        budget.Budget(limit)


@pytest.mark.parametrize("seed", [-1, 2**31])
def test_a_seed_out_of_range_is_named(seed):
    with pytest.raises(InputError, match=f"seed is {seed}"):
        budget.check_seed(seed)


def test_steps_are_dropped_only_when_they_would_not_fit(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])

    def shares(limit):
        found = []
        for share in budget.Budget(limit).steps(100):
            found.append(share)
            clock[0] += 1
        return found

    assert shares(None) == shares(110) == [step / 100 for step in range(100)]
    assert len(short := shares(50)) == 50
    assert short == sorted(short)
    assert short[-1] > 0.95
