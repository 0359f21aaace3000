"""Reruns every figure in docs/benchmarks.md, with the peers beside trimtab. The whole takes about three hours.

    ./uvw run --all-extras python benchmarks/run.py SHARED [learners design landing plant console interfaces]

SHARED is the folder of third-party data and judges. The peers are first installed into `.peers/`.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PEERS = HERE.parent / ".peers"
PEER_PYTHON = PEERS / "bin/python"
PLANT_PYTHON = PEERS / "plants/bin/python"
RELEASE = PEERS / "release-0.2.0"


def install_peers():
    pip, for_plants = ([python, "-m", "pip", "install", "--quiet"] for python in (PEER_PYTHON, PLANT_PYTHON))
    simulators = ["industrial-benchmark-python==2.0", "tep-studio==0.2.0"]
    for command in [
        [sys.executable, "-m", "venv", PEERS],
        [*pip, "torch==2.13.0"],
        [*pip, "d3rlpy==2.8.1", "stable-baselines3", "ortools", "polars"],
        [*pip, "--no-deps", *simulators, "cffi", "pycparser"],
        # Some simulators pin older libraries, so they get an environment of their own, with trimtab in it.
        [sys.executable, "-m", "venv", PEERS / "plants"],
        [*for_plants, "--editable", HERE.parent, simulators[1], "target-gym==0.6.1", "bsm2-python==0.0.16", "pymoo"],
        [*for_plants, "--no-deps", simulators[0], "fastexcel"],
        ["git", "clone", "--quiet", HERE.parent, RELEASE],
        ["git", "-C", RELEASE, "checkout", "--quiet", "9338449"],
    ]:
        subprocess.run(command, check=True)
    (PEERS / "ready").touch()


def parts(shared):
    ours, plants = sys.executable, ["ib", "tep", "wrong_sign", "placebo"]
    judged = [PLANT_PYTHON, "bench_plant.py", shared, PEERS / "logs"]
    logs = [PEERS / "logs/sewage-0", PEERS / "logs/big_boiler-0"]
    return {
        "learners": [[ours, "bench_learners.py", PEER_PYTHON]],
        "design": [
            [ours, "bench_design.py", shared],
            *([PLANT_PYTHON, "bench_design_kinds.py", shared, part] for part in ("expensive", "front", "fit")),
        ],
        "landing": [
            [ours, "bench_landing.py", shared],
            [ours, "bench_airport.py", shared],
            [PEER_PYTHON, "peer_landing.py", shared],
        ],
        "plant": [
            *(
                [*judged, part, *run]
                for part in ("suite", "own", "further")
                for run in ([], ["--log-seed", "1"], ["--fraction", "0.33"])
            ),
            [*judged, "suite", "--method", "bcq", "--only", "ib"],
            *([*judged, part] for part in ("mpc", "changed")),
            *([PLANT_PYTHON, "bench_questions.py", *judged[2:], part] for part in ("whatif", "experiment", "verify")),
            *([ours, "bench_coverage.py", kind] for kind in ("gain", "none")),
            [PLANT_PYTHON, "bench_plant_speed.py", "beside", RELEASE, shared / "plant/tep", *logs],
            *([ours, "bench_plant_speed.py", part] for part in ("year", "limits", "large")),
            [PEER_PYTHON, "peer_plant.py", shared, *(f"{name}:linear" for name in plants), "ib:td3bc"],
        ],
        "console": [[ours, "bench_console.py"]],
        "interfaces": [[ours, "bench_interfaces.py"]],
    }


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if not (PEERS / "ready").exists():
        install_peers()
    commands = parts(Path(sys.argv[1]).resolve())
    for part in sys.argv[2:] or commands:
        for python, script, *arguments in commands[part]:
            print(f"\n## {script}", flush=True)
            environment = os.environ | {"PYTHONUNBUFFERED": "1"}
            subprocess.run([python, HERE / script, *arguments], env=environment, check=True)
