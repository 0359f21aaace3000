import numpy as np
import pytest

from trimtab.learn.replay import Replay, Transitions


@pytest.mark.parametrize(("added", "kept"), [(3, {1, 2, 3}), (9, {5, 6, 7, 8, 9})])
def test_samples_whole_rows_from_the_newest_transitions(added, kept):
    replay = Replay(5)
    for numbers in np.arange(1, added + 1).reshape(-1, 3):
        replay.add(Transitions(numbers[:, None], -numbers, numbers, numbers[:, None] + 1, np.ones(3)))
    batches = replay.sample(np.random.default_rng(0), 4, 50)
    assert set(batches.reward.ravel()) == kept
    assert np.array_equal(batches.state[..., 0], -batches.action)
