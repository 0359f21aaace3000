"""Whether `whatif`, `experiment` and `verify` tell the truth.

    python benchmarks/bench_questions.py SHARED WORK whatif|experiment|verify

It needs the environment of `bench_plant.py`. `whatif` uses the models that its `suite` left in WORK.
"""

import copy
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from bench_coverage import SPEC, RandomPlant

from trimtab import plant


def whatif(judge, suite, work):
    """The truth is from a copy of the simulator with its slow random signals held still."""
    import crews

    for name in ["scrubber", "grades", "kiln"]:
        kind, advisor = judge.PLANTS[name], plant.Advisor.load(work / f"model-{name}-0")
        log = pl.read_csv(suite.log_folder(name, work, 0) / "log.csv")
        for seed in (101, 102, 103):
            simulators, start = [], kind.start
            kind.start = lambda self, given, start=start, kept=simulators: kept.append(self) or start(self, given)
            rows, kind.start = judge.operate(kind, seed, 400)[0], start
            now = {setpoint: rows[setpoint][-1] for setpoint in kind.knobs}
            for setpoint in kind.knobs:
                wanted = {setpoint: now[setpoint] + log[setpoint].std() * np.sign(log[setpoint].mean() - now[setpoint])}
                held, moved = (settled(crews, simulators[0], each) for each in (now, now | wanted))
                for output, found in advisor.whatif(rows[-256:], wanted).outputs.items():
                    truth = moved[output] - held[output]
                    outside = "" if found.low - 1e-6 <= truth <= found.high + 1e-6 else " OUTSIDE"
                    print(f"{name}, {setpoint}: {found} Truly {truth:+.4g}.{outside}")
    rows = judge.operate(judge.PLANTS["reservoir"], 101, 400)[0]
    setpoint = next(iter(judge.PLANTS["reservoir"].knobs))
    print(plant.whatif(work / "model-reservoir-0", rows, {setpoint: 1.1 * rows[setpoint][-1]}).summary())


def settled(crews, simulator, setpoints):
    class Still:
        def normal(self, size=None):
            return np.zeros(size) if size else 0.0

        def random(self):
            return 1.0

        def choice(self, options):
            return options[0]

    simulator = copy.copy(simulator)
    for name, value in vars(simulator).items():
        if isinstance(value, crews.Wander | crews.Ramps):
            level = value.now if isinstance(value, crews.Ramps) else value.mean + value.spread * value.unit
            setattr(simulator, name, lambda level=level: level)
        elif name == "pipe":
            simulator.pipe = copy.copy(value)
        elif isinstance(value, np.ndarray):
            setattr(simulator, name, value.copy())
    simulator.rng = Still()
    return [simulator.step(setpoints) | setpoints for _ in range(400)][-1]


def experiment(judge, suite, work):
    """The additive does lower scrap, but operators add it in an unlogged upset, so the log shows the opposite."""
    from crews import FieldPlant, Knob, Ramps, Trim, Wander

    class Hidden(FieldPlant):
        minutes, log_rows, knobs = 5, 8_000, {"additive": Knob(0, 100, 10, 50, 0)}
        disturbances, objective, limits = ["throughput"], "scrap", {"torque": 80.0}

        def start(self, setpoints):
            self.throughput, self.upset, self.felt = Ramps(self.rng, 60, 100, 1, 100), Wander(self.rng, 0, 1, 40), 50
            seen.append(0.0)

        def step(self, setpoints):
            load, seen[-1] = self.throughput(), self.upset()
            self.felt += (setpoints["additive"] - self.felt) / 3
            scrap = 6 + seen[-1] - 0.04 * (self.felt - 50) + self.noise(0.2)
            return {"throughput": load, "scrap": scrap, "torque": 30 + 0.45 * load + self.noise(2)}

        habits = {"additive": Trim(lambda row: 50 + 10 * seen[-1] - row["additive"], 0, 0, 0, 0.3, 0.01, 1)}

    seen, judge.PLANTS["hidden"] = [], Hidden
    for seed in range(5):
        folder = suite.log_folder("hidden", work, seed)
        log, spec, model = folder / "log.csv", folder / "plant.toml", work / "model-hidden"
        print("From the log:", plant.train(log, spec).headline())
        planned = plant.experiment(log, spec, "2026-01-01T00:00", seed=seed)
        print(planned.headline())
        simulator, rows = Hidden(seed + 50, {}), []
        for row, later in zip(planned.plan, planned.plan[1:], strict=False):
            time = datetime.fromisoformat(row["time"])
            while time < datetime.fromisoformat(later["time"]):
                rows.append({"time": time, "additive": row["additive"], **simulator.step(row)})
                time += timedelta(minutes=5)
        print("From the test:", plant.train(pl.DataFrame(rows), spec, model).headline())
        print(f"It gains {judge.compare(Hidden, model, log, range(101, 107))['gain_percent']:.3g}%.", flush=True)


def verify(judge, suite, work, count=100):
    """Advice is a fixed move. Trials have 6 to 30 periods, some too short for the plant's lag."""
    for effect in (True, False):
        covered = gains = 0
        for seed in range(count):
            rng, simulated = np.random.default_rng([seed, 9]), RandomPlant(seed, effect)
            pairs, length = rng.integers(3, 16), rng.integers(30, 200)
            on = rng.permuted(np.tile([0, 1], (pairs, 1)), axis=1).repeat(length)
            move = -np.sign(simulated.slopes)
            log, _ = simulated.run(seed, len(on), schedule=np.where(on[:, None], move, np.nan))
            costs = [
                simulated.run(seed, 8000, schedule=np.tile(each, (8000, 1)))[1].mean() for each in (move * np.nan, move)
            ]
            with tempfile.TemporaryDirectory() as folder:
                (spec := Path(folder) / "plant.toml").write_text(SPEC)
                result = plant.verify(log.with_columns(on=pl.Series(on)), spec, advised="on")
            covered += result.gain_percent.low <= 100 * (1 - costs[1] / costs[0]) <= result.gain_percent.high
            gains += result.verdict == "gain"
        print(
            f"{'With a gain' if effect else 'Placebo'}: covered on {covered} of {count}, and a gain called on {gains}."
        )


if __name__ == "__main__":
    sys.path.insert(0, f"{sys.argv[1]}/judges")
    import plant_judge
    import plant_suite

    {"whatif": whatif, "experiment": experiment, "verify": verify}[sys.argv[3]](
        plant_judge, plant_suite, Path(sys.argv[2])
    )
