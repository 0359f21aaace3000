"""More kinds of plant, in the form of `own_plants.py`. The engine was not designed with any of them in view."""

from collections import deque

import numpy as np
from crews import FieldPlant, Knob, Ramps, Trim, Wander, Whim


class Compressor(FieldPlant):
    """Recycled gas wastes power, and keeps the machine from surge. Gas density is not logged."""

    minutes, log_rows = 1, 15_000
    knobs = {"recycle": Knob(0, 60, 2, 30, 0), "vanes": Knob(-20, 20, 2, 0, 4)}
    habits = {"recycle": Trim("margin", 30, 5, 5, -0.5, 1, 12), "vanes": Whim(150, 1)}
    disturbances, objective, floors = ["demand"], "power", {"margin": 12.0}
    settings = (14, 15.5, 17, 19)

    def start(self, setpoints):
        self.demand, self.density, self.flow = Ramps(self.rng, 60, 90, 0.3, 120), Wander(self.rng, 1, 0.03, 300), 30.0

    def step(self, setpoints):
        demand, vanes = self.demand(), setpoints["vanes"]
        self.flow += (setpoints["recycle"] - self.flow) / 2
        through = demand + self.flow
        return {
            "demand": demand,
            "margin": 100 * (through / ((80 + 0.3 * vanes) * self.density()) - 1) + self.noise(0.6),
            "power": through * (10 + 0.004 * (vanes - 2) ** 2) + self.noise(6),
        }

    @staticmethod
    def rule(rows, target):
        recycle = rows["recycle"][-1] - (rows["demand"][-1] - rows["demand"][-2]) + 0.3 * (target - rows["margin"][-1])
        return {"recycle": recycle, "vanes": -2.0}


class Blender(FieldPlant):
    """Two additives raise octane at different prices. An analyser reports every 12 rows, 6 rows late, and holds."""

    minutes, log_rows = 5, 17_000
    knobs = {"reformate": Knob(10, 50, 1, 30, 0), "alkylate": Knob(5, 35, 1, 20, 3)}
    habits = {"reformate": Trim("octane", 96.2, 0.3, 0.3, -3, 0.5, 24), "alkylate": Whim(110, 0.5)}
    disturbances, objective, floors = ["base_octane"], "cost", {"octane": 95.0}
    settings = (95.3, 95.45, 95.6)

    def start(self, setpoints):
        self.base, self.quality = Wander(self.rng, 87, 0.5, 400), Wander(self.rng, 0, 0.3, 600)
        self.line, self.reported, self.count = deque([96.2] * 6), 96.2, 0

    def step(self, setpoints):
        base, self.count = self.base(), self.count + 1
        self.line.append(base + self.quality() + 0.2 * setpoints["reformate"] + 0.16 * setpoints["alkylate"])
        sampled = self.line.popleft() + self.noise(0.06)
        self.reported = self.reported if self.count % 12 else sampled
        cost = 2 * setpoints["reformate"] + 1.1 * setpoints["alkylate"] + self.noise(0.4)
        return {"base_octane": base, "octane": self.reported, "cost": cost}

    @staticmethod
    def rule(rows, target):
        fed = (rows["base_octane"][-1] - rows["base_octane"][-2]) / 0.2
        swapped = 0.8 * (rows["alkylate"][-1] - rows["alkylate"][-2])
        reformate = rows["reformate"][-1] - fed - swapped + 0.12 * (target - rows["octane"][-1])
        return {"reformate": reformate, "alkylate": min(rows["alkylate"][-1] + 0.2, 26.0)}


class Reboiler(FieldPlant):
    """An inverse response: less steam first makes the product purer, and only later less pure."""

    minutes, log_rows = 2, 16_000
    knobs = {"steam": Knob(20, 80, 1.5, 52, 4)}
    habits = {"steam": Whim(70, 0.5)}
    disturbances, objective, limits = ["feed"], "duty", {"impurity": 6.0}
    settings = (5.2, 5.4, 5.6)

    def start(self, setpoints):
        self.feed, self.light = Ramps(self.rng, 90, 110, 0.1, 250), Wander(self.rng, 0, 0.3, 500)
        self.quick = self.slow = 52.0

    def step(self, setpoints):
        feed, steam = self.feed(), setpoints["steam"]
        self.quick, self.slow = self.quick + (steam - self.quick) / 2, self.slow + (steam - self.slow) / 18
        impurity = 4.2 + 0.1 * (self.quick - 52) - 0.27 * (self.slow - 52) + 0.05 * (feed - 100) + self.light()
        return {"feed": feed, "impurity": impurity + self.noise(0.08), "duty": 2.1 * steam + self.noise(1)}

    @staticmethod
    def rule(rows, target):
        fed = 0.3 * (rows["feed"][-1] - rows["feed"][-2])
        return {"steam": rows["steam"][-1] + fed + 0.08 * (rows["impurity"][-1] - target)}


class Incinerator(FieldPlant):
    """Less air saves fuel until carbon monoxide rises steeply. That comes in spikes, with a long tail."""

    minutes, log_rows = 1, 20_000
    knobs = {"oxygen": Knob(3, 12, 0.2, 7.5, 0.9), "grate": Knob(20, 80, 3, 50, 7)}
    habits = {"oxygen": Whim(80, 0.1), "grate": Whim(120, 1)}
    disturbances, objective, limits = ["waste"], "fuel", {"co": 100.0}
    settings = (6.2, 6.5, 6.8, 7.1)

    def start(self, setpoints):
        self.waste, self.wet, self.felt = Ramps(self.rng, 8, 12, 0.03, 200), Wander(self.rng, 0, 1, 40), np.r_[7.5, 50]

    def step(self, setpoints):
        waste, wet = self.waste(), self.wet()
        self.felt += (np.array([setpoints["oxygen"], setpoints["grate"]]) - self.felt) / [3, 10]
        oxygen, grate = self.felt
        short = 7.5 - oxygen + 0.3 * (waste - 10) + 0.02 * (grate - 50)
        return {
            "waste": waste,
            "co": 10 + 12 * np.exp(0.8 * short + 0.25 * wet + 0.3 * self.rng.standard_t(4)),
            "fuel": 40 + 4 * oxygen - 2 * (waste - 10) + 0.004 * (grate - 45) ** 2 + wet + self.noise(0.7),
        }

    @staticmethod
    def rule(rows, oxygen):
        return {"oxygen": oxygen + 0.3 * (rows["waste"][-1] - 10), "grate": 37.0}


class Reactor(FieldPlant):
    """The yield peaks on a ridge between two setpoints, and the ridge moves with the feed. Rows are an hour apart."""

    minutes, log_rows, trial_rows = 60, 6_000, 700
    knobs = {"temperature": Knob(300, 400, 5, 342, 7), "catalyst": Knob(1, 9, 0.5, 4.4, 0.8)}
    habits = {"temperature": Whim(14, 1), "catalyst": Whim(20, 0.1)}
    disturbances, objective, maximize, limits = ["sulphur"], "conversion", True, {"wall": 395.0}
    settings = (350, 352, 354)

    def start(self, setpoints):
        self.sulphur, self.ageing = Wander(self.rng, 1, 0.25, 60), Wander(self.rng, 0, 0.8, 500)

    def step(self, setpoints):
        sulphur = self.sulphur()
        hot, rich = (setpoints["temperature"] - 352 - 16 * (sulphur - 1)) / 7, (setpoints["catalyst"] - 5) / 0.8
        peak = np.exp(-(hot**2 + rich**2 + hot * rich) / 60)
        return {
            "sulphur": sulphur,
            "conversion": 85 * peak + self.ageing() + self.noise(0.6),
            "wall": setpoints["temperature"] + 30 + self.noise(1.5),
        }

    @staticmethod
    def rule(rows, temperature):
        return {"temperature": temperature + 16 * (rows["sulphur"][-1] - 1), "catalyst": 5.0}


class Thickener(FieldPlant):
    """Flocculant saturates, so the last of it is wasted. The bed oscillates when the pump moves."""

    minutes, log_rows = 5, 17_000
    knobs = {"flocculant": Knob(5, 60, 2, 34, 6), "pump": Knob(30, 90, 2, 62, 5)}
    habits = {"flocculant": Whim(60, 1), "pump": Whim(80, 1)}
    disturbances, objective, limits = ["solids"], "cost", {"turbidity": 45.0, "torque": 70.0}
    settings = (50, 52, 54, 56)

    def start(self, setpoints):
        self.solids, self.clay = Ramps(self.rng, 80, 120, 0.3, 150), Wander(self.rng, 0, 1.5, 250)
        self.dose, self.bed, self.speed = 34.0, 0.0, 0.0

    def step(self, setpoints):
        solids = self.solids()
        self.dose += (setpoints["flocculant"] * 100 / solids - self.dose) / 4
        self.speed += 0.04 * (62 - setpoints["pump"] - self.bed) - 0.1 * self.speed
        self.bed += self.speed
        return {
            "solids": solids,
            "turbidity": 25 + 160 * np.exp(-self.dose / 10) + self.clay() + self.noise(1),
            "torque": 56 + 1.1 * self.bed + 0.1 * (solids - 100) + self.noise(0.8),
            "cost": 1.5 * setpoints["flocculant"] + 0.8 * setpoints["pump"] + self.noise(1),
        }

    @staticmethod
    def rule(rows, pump):
        return {"flocculant": 0.24 * rows["solids"][-1], "pump": pump + 0.09 * (rows["solids"][-1] - 100)}


class LoadCurve(FieldPlant):
    """A trap. The damper does nothing. Operators open it by a curve of the load, and losses follow a like curve."""

    minutes, log_rows = 5, 15_000
    knobs = {"damper": Knob(0, 100, 5, 50, 0)}
    habits = {"damper": Trim(lambda row: row["damper"] - 25 * np.tanh((row["load"] - 70) / 8), 50, 3, 2, -1, 1, 6)}
    disturbances, objective, limits = ["load"], "losses", {"draught": 14.0}

    def start(self, setpoints):
        self.load, self.dirt, self.felt = Ramps(self.rng, 40, 100, 1, 60), Wander(self.rng, 0, 0.3, 300), 0.0

    def step(self, setpoints):
        load = self.load()
        self.felt += (np.tanh((load - 70) / 8) - self.felt) / 8
        losses = 20 - 3 * self.felt + self.dirt() + self.noise(0.2)
        return {"load": load, "losses": losses, "draught": load / 8 + self.noise(0.5)}


class Cleaning(FieldPlant):
    """A trap. The setpoint does nothing. Fouling grows until a cleaning, and operators follow it."""

    minutes, log_rows = 15, 14_000
    knobs = {"bypass": Knob(0, 100, 5, 40, 0)}
    habits = {"bypass": Trim(lambda row: row["bypass"] - 4 * (row["energy"] - 100), 20, 4, 3, -0.7, 1, 20)}
    disturbances, objective, limits = ["rate"], "energy", {"outlet": 92.0}

    def start(self, setpoints):
        self.rate, self.fouling = Wander(self.rng, 0, 1, 80), 5.0

    def step(self, setpoints):
        rate = self.rate()
        self.fouling = 0.0 if self.fouling > 10 and self.rng.random() < 0.01 else self.fouling + 0.008
        return {
            "rate": rate,
            "energy": 100 + self.fouling + rate + self.noise(0.4),
            "outlet": 85 + 2 * rate + self.noise(1),
        }


FURTHER = {
    "compressor": Compressor,
    "blender": Blender,
    "reboiler": Reboiler,
    "incinerator": Incinerator,
    "reactor": Reactor,
    "thickener": Thickener,
    "load_curve": LoadCurve,
    "cleaning": Cleaning,
}
