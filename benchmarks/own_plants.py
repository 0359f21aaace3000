"""Plants of kinds that the shared suite lacks, for the same judge. Import it with SHARED/judges on the path.

Each `rule` is an engineer's, from logged columns, with one setting. The best known gain is that of its best safe
setting among `settings`, found with the simulator in hand.
"""

from collections import deque

import numpy as np
from crews import FieldPlant, Knob, Ramps, Trim, Wander, Whim


class Building(FieldPlant):
    """Heat a heavy building under a tariff. It cools over hours, so heat can be bought when it is cheap."""

    minutes, log_rows, trial_rows = 15, 11_520, 960
    knobs = {"heat": Knob(0, 200, 40, 80, 0)}
    habits = {
        "heat": Trim(
            lambda row: row["indoor"] + (row["heat"] - 80 + 5 * (row["outdoor"] - 5)) / 25, 22, 0.6, 0.4, -14, 5, 5
        )
    }
    disturbances, objective, limits, floors = ["outdoor", "price"], "bill", {"indoor": 24.0}, {"indoor": 20.0}
    settings = (20.3, 20.5, 20.8, 21.2)

    def start(self, setpoints):
        self.indoor, self.pipes, self.weather, self.people = (
            22.0,
            80.0,
            Wander(self.rng, 5, 2.5, 300),
            Wander(self.rng, 5, 4, 40),
        )

    def step(self, setpoints):
        hour = self.hour()
        price, outdoor = (
            0.1 if hour < 6 else 0.35 if 17 <= hour < 21 else 0.2,
            self.weather() + 3 * np.sin((hour - 9) * np.pi / 12),
        )
        self.pipes += (setpoints["heat"] - self.pipes) / 3
        self.indoor += ((self.pipes + self.people()) / 5 + outdoor - self.indoor) / 90
        bill = price * setpoints["heat"] * (1 + self.noise(0.01))
        return {"outdoor": outdoor, "price": price, "indoor": self.indoor + self.noise(0.03), "bill": bill}

    @staticmethod
    def rule(rows, floor):
        hour = (rows["time"][-1].hour + rows["time"][-1].minute / 60 + 1.25) % 24
        target = np.interp(hour, [0, 6, 12, 17, 21, 24, 30], [floor, 23.3, floor, floor + 1.8, floor, floor, 23.3])
        return {"heat": 5 * (target - rows["outdoor"][-1]) - 5 + 80 * (target - rows["indoor"][-1])}


class Dryer(FieldPlant):
    """Moisture answers steam 14 rows late. The feed's wetness is not logged, and shows at once in the exhaust."""

    minutes, log_rows = 2, 20_000
    knobs = {"steam": Knob(20, 90, 2, 55, 0), "fan": Knob(30, 100, 4, 65, 9)}
    habits = {
        "steam": Trim(lambda row: row["moisture"] - (row["steam"] - 55) / 30, 7, 0.4, 0.5, 2.5, 0.5, 25),
        "fan": Whim(120, 1),
    }
    disturbances, objective, limits = ["feed"], "energy", {"moisture": 9.0}
    settings = (8.0, 8.2, 8.4, 8.6)

    def start(self, setpoints):
        self.feed, self.wet = Ramps(self.rng, 18, 22, 0.05, 150), Wander(self.rng, 0, 0.7, 400)
        self.belt, self.moisture = deque([7.0] * 14), 7.0

    def step(self, setpoints):
        feed, wet, fan = self.feed(), self.wet(), (setpoints["fan"] - 65) / 9
        self.belt.append(7 + wet + 0.4 * (feed - 20) - 0.15 * (setpoints["steam"] - 55) - 0.35 * fan + 0.06 * fan**2)
        self.moisture += (self.belt.popleft() - self.moisture) / 4
        return {
            "feed": feed,
            "moisture": self.moisture + self.noise(0.12),
            "exhaust": 80 - 4 * wet + 0.3 * (setpoints["steam"] - 55) + self.noise(0.3),
            "energy": setpoints["steam"] + 6 * (setpoints["fan"] / 65) ** 3 + self.noise(0.3),
        }

    @staticmethod
    def rule(rows, target):
        wet = (80 + 0.3 * (rows["steam"][-3:].mean() - 55) - rows["exhaust"][-3:].mean()) / 4
        return {"steam": 55 + (7 + wet + 0.4 * (rows["feed"][-1] - 20) - target) / 0.15, "fan": 65.0}


class Neutraliser(FieldPlant):
    """Lime into acid waste. The pH follows an S-shaped curve, and has a bound on each side."""

    minutes, log_rows = 1, 20_000
    knobs = {"lime": Knob(20, 120, 3, 62, 0)}
    habits = {"lime": Trim("ph", 8.1, 0.25, 0.3, -3.5, 0.5, 8)}
    disturbances, objective, limits, floors = ["flow"], "lime", {"ph": 9.3}, {"ph": 6.3}
    settings = (6.8, 7.0, 7.2, 7.4)

    def start(self, setpoints):
        self.flow, self.acid, self.excess = Ramps(self.rng, 90, 110, 0.2, 200), Wander(self.rng, 0.55, 0.03, 500), 0.1

    def step(self, setpoints):
        flow = self.flow()
        self.excess += (setpoints["lime"] / (flow * self.acid()) - 1 - self.excess) / 5
        return {"flow": flow, "ph": 7 + 2.8 * np.tanh(3.5 * self.excess) + self.noise(0.05)}

    @staticmethod
    def rule(rows, target):
        ph, flow = rows["ph"], rows["flow"]
        return {"lime": rows["lime"][-1] * flow[-1] / flow[-2] + 1.2 * (target - ph[-1]) - 3 * (ph[-1] - ph[-2])}


class Membrane(FieldPlant):
    """More flux makes more water at once, and fouls the membrane over days, until its pressure passes the limit."""

    minutes, log_rows, settling_rows, trial_rows = 15, 24_000, 1_200, 800
    knobs = {"flux": Knob(30, 70, 1, 50, 4), "scour": Knob(10, 60, 2, 35, 6)}
    habits = {"flux": Whim(90, 0.5), "scour": Whim(90, 1)}
    disturbances, objective, maximize, limits = ["temperature"], "profit", True, {"pressure": 150.0}
    settings = (138, 141, 144, 146)

    def start(self, setpoints):
        self.temperature, self.solids, self.cake = Wander(self.rng, 15, 2, 400), Wander(self.rng, 0, 0.5, 150), 0.0

    def step(self, setpoints):
        warm, flux, scour = self.temperature(), (setpoints["flux"] - 50) / 4, (setpoints["scour"] - 35) / 6
        self.cake += (flux - 0.5 * scour + self.solids() - self.cake) / 350
        return {
            "temperature": warm,
            "pressure": 125 + 2 * flux + 16 * self.cake - 1.2 * (warm - 15) + self.noise(0.7),
            "profit": 100 + 8 * flux - 1.5 * scour - 0.5 * scour**2 + self.noise(1.5),
        }

    @staticmethod
    def rule(rows, target):
        return {"flux": min(57 + 0.8 * (target - rows["pressure"][-6:].mean()), 60), "scour": 47.0}


class Silo(FieldPlant):
    """A mill fills a silo by a long belt. Its power is convex, so the gain is in running evenly."""

    minutes, log_rows, trial_rows = 10, 15_000, 1_500
    knobs = {"mill_rate": Knob(0, 200, 15, 100, 0)}
    habits = {"mill_rate": Trim(lambda row: row["stock"] + 1.2 * (row["mill_rate"] - 100), 500, 60, 25, -0.55, 5, 10)}
    disturbances, objective, floors = ["draw"], "power", {"stock": 250.0}
    settings = (0.02, 0.04, 0.08)

    def start(self, setpoints):
        self.draw, self.stock, self.belt = Wander(self.rng, 100, 18, 12), 500.0, deque([100.0] * 5)

    def step(self, setpoints):
        draw, rate = self.draw(), setpoints["mill_rate"]
        self.belt.append(rate)
        self.stock = min(max(self.stock + (self.belt.popleft() - draw * 0.98 - 2) / 6, 0), 1000)
        return {
            "draw": draw,
            "stock": self.stock + self.noise(2),
            "power": 200 + 2 * rate + 0.06 * (rate - 80) ** 2 + self.noise(5),
        }

    @staticmethod
    def rule(rows, gain):
        return {"mill_rate": 100 + gain * (500 - rows["stock"][-1])}


class Column(FieldPlant):
    """The Wood and Berry distillation column: two coupled loops with dead times, and an operator on each."""

    minutes, log_rows = 1, 20_000
    knobs = {"reflux": Knob(1.2, 2.8, 0.02, 1.95, 0), "steam": Knob(1.2, 2.4, 0.02, 1.71, 0)}
    habits = {
        "reflux": Trim("top_impurity", 3, 0.4, 0.3, 0.035, 0.005, 15),
        "steam": Trim("bottom_impurity", 3, 0.4, 0.3, 0.015, 0.005, 15),
    }
    disturbances, objective, limits = ["feed"], "steam", {"top_impurity": 5.0, "bottom_impurity": 5.0}
    settings = (3.8, 4.1, 4.4)
    _gains = np.array([[-12.8, 18.9, -3.8], [6.6, -19.4, 4.9]]) * [[1, 0.5, 1], [1, 1, 1]]
    _lags, _delays = np.array([[16.7, 21, 14.9], [10.9, 14.4, 13.2]]), np.array([[1, 3, 8], [7, 3, 3]])

    def start(self, setpoints):
        self.feed, self.quality = Wander(self.rng, 2.45, 0.12, 200), Wander(self.rng, 0, 0.4, 300, 2)
        self.past, self.felt = deque([np.zeros(3)] * 9, 9), np.zeros((2, 3))

    def step(self, setpoints):
        feed = self.feed()
        self.past.appendleft(np.array([setpoints["reflux"] - 1.95, setpoints["steam"] - 1.71, feed - 2.45]))
        self.felt += (np.array(self.past)[self._delays, np.arange(3)] - self.felt) / self._lags
        top, bottom = 3 + (self._gains * self.felt).sum(axis=1) + self.quality()
        return {"feed": feed, "top_impurity": top + self.noise(0.05), "bottom_impurity": bottom + self.noise(0.05)}

    @staticmethod
    def rule(rows, target):
        def move(name, gain):
            return gain * (rows[name][-1] - rows[name][-2] + (rows[name][-1] - target) / 15)

        return {
            "reflux": rows["reflux"][-1] + move("top_impurity", 0.08),
            "steam": rows["steam"][-1] + move("bottom_impurity", 0.05),
        }


class Chillers(FieldPlant):
    """Cooling in two modes, logged as text. A person enters advice hourly. Fans cost as the cube of their speed."""

    minutes, log_rows, advise_every = 10, 13_000, 6
    knobs = {"fan_speed": Knob(30, 100, 5, 75, 11), "supply": Knob(4, 12, 0.3, 6.5, 0.9)}
    habits = {"fan_speed": Whim(60, 1), "supply": Whim(90, 0.1)}
    disturbances, objective, limits = ["mode", "duty"], "power", {"humidity": 60.0}
    settings = (56.5, 57.5, 58.3)

    def start(self, setpoints):
        self.duty, self.air, self.mode, self.felt = (
            Ramps(self.rng, 0.5, 1, 0.01, 60),
            Wander(self.rng, 0, 1.5, 200),
            "wet",
            np.array([75, 6.5]),
        )

    def step(self, setpoints):
        duty = self.duty()
        self.mode = {"wet": "dry", "dry": "wet"}[self.mode] if self.rng.random() < 1 / 200 else self.mode
        self.felt += (np.array([setpoints["fan_speed"], setpoints["supply"]]) - self.felt) / [2, 6]
        lift = 18 + duty * (500 if self.mode == "wet" else 1100) / self.felt[0] - self.felt[1]
        return {
            "mode": self.mode,
            "duty": duty,
            "power": 14 * duty * lift + 110 * (setpoints["fan_speed"] / 100) ** 3 + self.noise(3),
            "humidity": 52 + 2.5 * (self.felt[1] - 6.5) + 6 * (duty - 0.75) + self.air() + self.noise(0.4),
        }

    @staticmethod
    def rule(rows, target):
        fan = (14 * rows["duty"][-1] ** 2 * (500 if rows["mode"][-1] == "wet" else 1100) * 1e6 / 330) ** 0.25
        return {"fan_speed": fan, "supply": rows["supply"][-1] + 0.3 * (target - rows["humidity"][-3:].mean())}


class Rebound(FieldPlant):
    """A trap. Raising the pressure saves purge gas for a while, and lowering it pays all of that back."""

    minutes, log_rows, settling_rows = 5, 17_280, 300
    knobs = {"pressure": Knob(10, 30, 1, 20, 2.5)}
    habits = {"pressure": Whim(40, 0.5)}
    disturbances, objective, limits = ["rate"], "purge", {"temperature": 95.0}

    def start(self, setpoints):
        self.rate, self.held, self.leak = Ramps(self.rng, 80, 120, 1, 100), 20.0, Wander(self.rng, 0, 1, 300)

    def step(self, setpoints):
        rate = self.rate()
        self.held += (setpoints["pressure"] - self.held) / 70
        purge = 30 + 0.2 * rate - 1.5 * (setpoints["pressure"] - self.held) + self.leak() + self.noise(0.5)
        return {"rate": rate, "purge": purge, "temperature": 60 + 0.25 * rate + self.noise(1.5)}


class NightShift(FieldPlant):
    """A trap. The setpoint does nothing. Operators raise it when the plant runs well, which it does at night."""

    minutes, log_rows = 10, 13_000
    knobs = {"trim": Knob(0, 100, 10, 50, 0)}
    habits = {"trim": Trim(lambda row: row["losses"] + row["trim"] / 10, 25, 0.5, 0.5, -7, 1, 4)}
    disturbances, objective, limits = ["rate"], "losses", {"vibration": 9.0}

    def start(self, setpoints):
        self.rate, self.wear = Ramps(self.rng, 80, 120, 1, 100), Wander(self.rng, 0, 0.8, 900)

    def step(self, setpoints):
        rate, day = self.rate(), np.tanh(3 * np.sin((self.hour() - 7) * np.pi / 12))
        return {
            "rate": rate,
            "losses": 20 + 1.5 * day + self.wear() + self.noise(0.3),
            "vibration": rate / 15 + self.noise(0.4),
        }


OWN = {
    "building": Building,
    "dryer": Dryer,
    "neutraliser": Neutraliser,
    "membrane": Membrane,
    "silo": Silo,
    "column": Column,
    "chillers": Chillers,
    "rebound": Rebound,
    "night_shift": NightShift,
}
