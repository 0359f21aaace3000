"""Rerun the landing paper's two 4-aircraft experiments: DDPG against FCFS, and DQN + PSO against FCFS and PSO.

The paper's separations and costs are lost, so compare the ranking with it, not the numbers.
"""

import argparse
import logging
from pathlib import Path

from trimtab import landing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("paper-landing"), help="the folder for policies and reports")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-limit", type=float, metavar="SECONDS", help="for each of the two trainings")
    options = parser.parse_args()
    logging.getLogger("trimtab").addHandler(logging.StreamHandler())
    logging.getLogger("trimtab").setLevel(logging.INFO)

    # One seed gives both experiments the same test cases.
    costs: dict[str, float] = {}
    for method in ["ddpg", "dqn"]:
        result = landing.train(method, options.out / method, seed=options.seed, time_limit=options.time_limit)
        costs |= result.mean_costs
        print(f"{method.upper()}'s training curves: {options.out / method / 'report.html'}")

    print(f"\n{'Method':<10} {'Mean cost':>10} {'Above the optimum':>18}")
    for name in sorted(costs, key=costs.__getitem__):
        print(f"{name:<10} {costs[name]:>10.1f} {costs[name] / costs['optimum'] - 1:>18.1%}")


if __name__ == "__main__":
    main()
