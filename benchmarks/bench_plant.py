"""Plant advice in closed loop, beside a linear MPC and on changed plants.

    python benchmarks/bench_plant.py SHARED WORK suite|own|further [--log-seed N] [--fraction SHARE] [--method NAME]
    python benchmarks/bench_plant.py SHARED WORK mpc|changed

It needs trimtab beside the simulators that SHARED/judges/plant_judge.py lists. Logs are written once into WORK.
`--only PLANT ...` runs some of the plants.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from trimtab import plant
from trimtab.plant.boiler import operation

HIGHER = 1.15


def best_known(judge, suite, kind, log):
    """The gain of the best safe setting of the plant's rule."""
    if not kind.rule:
        return suite.NO_GAIN
    tuned = [type("Tuned", (kind,), {"rule": staticmethod(partial(with_setting, kind.rule, s))}) for s in kind.settings]
    trials = [judge.judge(kind, judge.reference(each, log), log, kind.trial_seeds) for each in tuned]
    return round(max(trial["gain_percent"] for trial in trials if trial["safe"]), 2)


def with_setting(rule, setting, rows):
    return rule(rows, setting)


def closed_loop(judge, suite, options):
    from further_plants import FURTHER
    from own_plants import OWN

    judge.PLANTS.update(OWN | FURTHER)
    for name in options.only or {"suite": suite.BEST, "own": OWN, "further": FURTHER}[options.part]:
        best = suite.BEST.get(name) or best_known(
            judge, suite, judge.PLANTS[name], suite.log_folder(name, options.work, 0) / "log.csv"
        )
        holds, line = suite.try_plant(
            name, best, options.work, options.log_seed, method=options.method, fraction=options.fraction
        )
        print("ok   " if holds else "SHORT", line, flush=True)


def mpc(judge, suite, options):
    for name in options.only or ["scrubber", "reservoir", "kiln", "sewage", "coking"]:
        folder = suite.log_folder(name, options.work, 0)
        subprocess.run([sys.executable, options.shared / "judges/plant_mpc.py", folder, name], check=True)


def changed(judge, suite, options):
    """Each limit's signal is made 15% higher after training."""
    folder, usual = suite.log_folder("scrubber", options.work, 0), judge.PLANTS["scrubber"]

    class Dirtier(usual):
        def step(self, setpoints):
            return (row := super().step(setpoints)) | {"so2": HIGHER * row["so2"]}

    plant.train(folder / "log.csv", folder / "plant.toml", options.work / "scrubber-model")
    policy, shown = watched(options.work / "scrubber-model", "so2")
    found = judge.judge(Dirtier, policy, folder / "log.csv", usual.trial_seeds)
    report("scrubber, so2", *(found[who]["risk"]["so2 max"]["rate"] for who in ("advisor", "operators")), shown)

    plant.demo(options.work / "boiler-model")
    step = operation.Boiler.step
    for name, bound in (("nox", 1000), ("steam_temperature", 550)):
        operation.Boiler.step = lambda *given, name=name: (row := step(*given)) | {name: HIGHER * row[name]}
        policy, shown = watched(options.work / "boiler-model", name)
        logs = [[operation.operate(seed, 900, who)[64:] for seed in (101, 102, 103)] for who in (policy, None)]
        report(f"boiler, {name}", *(np.mean([(log[name] > bound).mean() for log in runs]) for runs in logs), shown)
    operation.Boiler.step = step


def watched(model, limit):
    """A policy, and a list that gathers the risks that it shows."""
    advisor, shown = plant.Advisor.load(model), []

    def policy(rows):
        advice = advisor.advise(rows)
        shown.append(advice.limits[limit].risk_percent if advice.limits else 0)
        return advice.setpoints

    return policy, shown


def report(name, advised, operators, shown):
    print(f"{name}: past the limit {advised:.1%}, operators {operators:.1%}, risk shown {np.mean(shown):.1f}%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("part", choices=["suite", "own", "further", "mpc", "changed"])
    parser.add_argument("--log-seed", type=int, default=0)
    parser.add_argument("--fraction", type=float, default=1.0)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    sys.path.insert(0, str(options.shared / "judges"))
    import plant_judge
    import plant_suite

    {"mpc": mpc, "changed": changed}.get(options.part, closed_loop)(plant_judge, plant_suite, options)
