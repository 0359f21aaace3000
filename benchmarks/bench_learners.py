"""Updates a second of BCQ, DDPG and DQN beside d3rlpy and Stable-Baselines3.

    python benchmarks/bench_learners.py PEER_PYTHON [bcq ddpg dqn]

PEER_PYTHON is an interpreter with torch, d3rlpy and stable-baselines3. Both sides get the same networks, batches
and updates per step, and the online learners step the same Gymnasium environment. Start-up is left out.
"""

import json
import subprocess
import sys
import time

import numpy as np

STATES, ACTIONS, ROWS = 40, 8, 20_000
CASES = {
    "bcq, batch 256, 10 samples": ("bcq", {"batch": 256, "samples": 10, "costs": 0}),
    "bcq, batch 100, 100 samples": ("bcq", {"batch": 100, "samples": 100, "costs": 0}),
    "bcq, batch 256, 10 samples, ours with cost critics": ("bcq", {"batch": 256, "samples": 10, "costs": 1}),
    "ddpg, 1 update a step": ("ddpg", {"updates": 1}),
    "ddpg, 8 updates a step": ("ddpg", {"updates": 8}),
    "dqn, 1 update a step": ("dqn", {"updates": 1}),
    "dqn, 8 updates a step": ("dqn", {"updates": 8}),
}
ENVIRONMENTS = {"ddpg": "Pendulum-v1", "dqn": "CartPole-v1"}
HIDDEN = {"bcq": [256, 256], "ddpg": [400, 300], "dqn": [64, 64]}


def rate(work, seconds=4.0):
    """Updates a second, where each call of `work` returns how many it made."""
    work()
    started, done = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        done += work()
    return done / (time.perf_counter() - started)


def random_log():
    rng = np.random.default_rng(0)
    return [rng.uniform(-1, 1, shape).astype(np.float32) for shape in [(ROWS, STATES), (ROWS, ACTIONS), (ROWS,)]]


def peer_bcq(batch, samples, costs):
    import d3rlpy

    ends = np.arange(ROWS) % 1000 == 999
    data = d3rlpy.dataset.MDPDataset(*random_log(), terminals=np.zeros(ROWS), timeouts=ends)
    encoder = d3rlpy.models.VectorEncoderFactory(HIDDEN["bcq"])
    factories = {f"{part}_encoder_factory": encoder for part in ("actor", "critic", "imitator")}
    agent = d3rlpy.algos.BCQConfig(batch_size=batch, n_action_samples=samples, **factories).create()
    agent.build_with_dataset(data)
    return rate(lambda: len([agent.update(data.sample_transition_batch(batch)) for _ in range(5)]))


def our_bcq(batch, samples, costs):
    import jax

    from trimtab.learn.bcq import BCQ, BCQNetworks, BCQSettings, CostedTransitions

    state, action, reward = random_log()
    rng = np.random.default_rng(0)
    networks = BCQNetworks.of_mlps(STATES, ACTIONS, costs, tuple(HIDDEN["bcq"]), rng)
    agent = BCQ.start(networks, ACTIONS, np.ones(costs, np.float32), BCQSettings(samples=samples), jax.random.key(1))

    def work():
        nonlocal agent
        at = rng.integers(ROWS - 1, size=(20, batch))
        cost = np.abs(state[at, :costs])
        agent, _ = jax.block_until_ready(
            agent.update(CostedTransitions(state[at], action[at], reward[at], cost, state[at + 1]))
        )
        return len(at)

    return rate(work)


def peer_online(method, updates):
    import stable_baselines3

    agent = getattr(stable_baselines3, method.upper())(
        "MlpPolicy",
        ENVIRONMENTS[method],
        batch_size=64,
        train_freq=1,
        gradient_steps=updates,
        learning_starts=0,
        policy_kwargs={"net_arch": HIDDEN[method]},
    )

    def work():
        agent.learn(200 // updates, reset_num_timesteps=False)
        return 200

    return rate(work)


def our_online(method, updates):
    import gymnasium
    import jax

    from trimtab.learn.ddpg import DDPG, DDPGSettings
    from trimtab.learn.dqn import DQN, DQNSettings
    from trimtab.learn.networks import MLP
    from trimtab.learn.replay import Replay, Transitions

    env, hidden, rng = gymnasium.make(ENVIRONMENTS[method]), HIDDEN[method], np.random.default_rng(0)
    if method == "ddpg":
        agent = DDPG.start(MLP.start([3, *hidden, 1], rng), MLP.start([4, *hidden, 1], rng), DDPGSettings())
    else:
        agent = DQN.start(MLP.start([4, *hidden, 2], rng), DQNSettings())
    replay, (state, _) = Replay(100_000), env.reset(seed=0)

    def work():
        nonlocal agent, state
        for _ in range(200 // updates):
            action = np.asarray(agent.act(state[None]))
            after, reward, ended, timed_out, _ = env.step(action[0])
            replay.add(Transitions(state[None], action, [reward], after[None], [not ended]))
            state = env.reset()[0] if ended or timed_out else after
            agent, _ = agent.update(replay.sample(rng, updates, 64))
        jax.block_until_ready(agent)
        return 200

    return rate(work)


def measure(side, case):
    method, options = CASES[case]
    if method == "bcq":
        return {"peer": peer_bcq, "ours": our_bcq}[side](**options)
    return {"peer": peer_online, "ours": our_online}[side](method, **options)


def in_process(python, side, case):
    run = subprocess.run([python, __file__, "--measure", side, case], capture_output=True, text=True, check=True)
    return json.loads(run.stdout.splitlines()[-1])


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        print(measure(*sys.argv[2:]))
    else:
        print("| Work | Peer | trimtab | Ratio |\n|---|---|---|---|")
        for case, (method, _) in CASES.items():
            if method in (sys.argv[2:] or HIDDEN):
                peer, ours = in_process(sys.argv[1], "peer", case), in_process(sys.executable, "ours", case)
                print(f"| {case} | {peer:.1f} | {ours:.1f} | {ours / peer:.2f}x |", flush=True)
