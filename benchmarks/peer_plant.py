"""Two peers in closed loop on the judges' plants: a linear step-response fit, and d3rlpy's TD3+BC.

PEER_PYTHON benchmarks/peer_plant.py SHARED PLANT:linear PLANT:td3bc ...
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import linprog

LAGS = 32
FRAMES, PENALTY, UPDATES = 8, 5, 10_000


def linear(log, spec):
    """Regresses each output on the lagged inputs, and holds the best constant setpoints within the visited range."""
    actions, limits = list(spec["actions"]), spec["limits"]
    inputs, outputs = log[actions + spec["disturbances"]].to_numpy(), log[[spec["minimize"], *limits]].to_numpy()
    centre = inputs.mean(axis=0)
    past = np.lib.stride_tricks.sliding_window_view(inputs - centre, LAGS, axis=0)
    design = np.c_[past.reshape(len(past), -1), np.ones(len(past))]
    weights = np.linalg.lstsq(design, outputs[LAGS - 1 :], rcond=1e-8)[0]
    gains, count = weights[:-1].reshape(len(centre), LAGS, -1).sum(axis=1), len(actions)
    tails = np.quantile(outputs[:, 1:], 0.95, axis=0)
    room = np.maximum(np.array([limit["max"] for limit in limits.values()]) - tails, 0)
    visited = np.quantile(inputs - centre, [0.02, 0.98], axis=0).T[:count]
    best = linprog(gains[:count, 0], gains[:count, 1:].T, room, bounds=visited)
    print(f"  it claims {-100 * best.fun / outputs[:, 0].mean():.1f}%")
    return lambda recent: centre[:count] + best.x


def td3bc(log, spec):
    """The state is the last rows, the action a move, and each row past a limit costs `PENALTY` deviations."""
    import d3rlpy

    names, actions = [name for name in log.columns if name != spec["time"]], list(spec["actions"])
    values, steps = log[names].to_numpy(), np.array([action["max_step"] for action in spec["actions"].values()])
    centre, spread = values.mean(axis=0), values.std(axis=0) + 1e-9

    def states(rows):
        frames = np.lib.stride_tricks.sliding_window_view((rows - centre) / spread, FRAMES, axis=0)
        return frames.reshape(len(frames), -1).astype(np.float32)

    cost = log[spec["minimize"]].to_numpy()
    past = np.any([log[name].to_numpy() > limit["max"] for name, limit in spec["limits"].items()], axis=0)
    rewards = ((cost.mean() - cost) / cost.std() - PENALTY * past)[FRAMES:]
    moves = np.clip(np.diff(log[actions].to_numpy(), axis=0)[FRAMES - 1 :] / steps, -1, 1).astype(np.float32)
    ends = np.arange(len(moves)) == len(moves) - 1
    data = d3rlpy.dataset.MDPDataset(states(values)[:-1], moves, rewards, np.zeros(len(moves)), timeouts=ends)
    d3rlpy.seed(0)
    agent = d3rlpy.algos.TD3PlusBCConfig().create()
    agent.build_with_dataset(data)
    for _ in range(UPDATES):
        agent.update(data.sample_transition_batch(256))
    return lambda recent: (
        recent[actions].to_numpy()[-1] + steps * agent.predict(states(recent[names].to_numpy()[-FRAMES:]))[0]
    )


def closed_loop(shared, name, method):
    from plant_judge import PLANTS, score

    spec = tomllib.loads((shared / "plant" / name / "plant.toml").read_text())
    propose, kind = globals()[method](pl.read_csv(shared / "plant" / name / "log.csv"), spec), PLANTS[name]

    def policy(recent):
        return dict(zip(spec["actions"], propose(recent).tolist(), strict=True))

    advised, operators = (score(kind, who, kind.trial_seeds) for who in (policy, None))
    gain = 100 * (1 - advised["objective"] / operators["objective"])
    past = max(risk["rate"] for risk in advised["risk"].values())
    print(f"{name}, {method}: measured {gain:.1f}%, past a limit {past:.1%}")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(sys.argv[1]) / "judges"))
    for case in sys.argv[2:]:
        closed_loop(Path(sys.argv[1]), *case.split(":"))
