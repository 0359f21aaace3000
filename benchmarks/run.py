"""Reruns every figure in docs/benchmarks.md, with the peers beside trimtab. The whole takes about two hours.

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


def install_peers():
    pip, judges = [PEER_PYTHON, "-m", "pip", "install", "--quiet"], ["--target", PEERS / "judges"]
    for command in [
        [sys.executable, "-m", "venv", PEERS],
        [*pip, "torch==2.13.0"],
        [*pip, "d3rlpy==2.8.1", "stable-baselines3", "ortools", "polars"],
        # The judges' plants are imported on both sides, so they must not bring a NumPy of their own.
        [*pip, *judges, "--no-deps", "industrial-benchmark-python==2.0", "tep-studio==0.2.0", "cffi", "pycparser"],
    ]:
        subprocess.run(command, check=True)
    (PEERS / "ready").touch()


def parts(shared):
    ours, plants = sys.executable, ["ib", "tep", "wrong_sign", "placebo"]
    return {
        "learners": [[ours, "bench_learners.py", PEER_PYTHON]],
        "design": [[ours, "bench_design.py", shared]],
        "landing": [[ours, "bench_landing.py", shared], [PEER_PYTHON, "peer_landing.py", shared]],
        "plant": [
            [ours, "bench_plant.py", shared, *plants, "ib:bcq", "large"],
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
            environment = os.environ | {"PYTHONPATH": str(PEERS / "judges"), "PYTHONUNBUFFERED": "1"}
            subprocess.run([python, HERE / script, *arguments], env=environment, check=True)
