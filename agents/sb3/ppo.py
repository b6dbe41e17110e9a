"""Training a parser with MaskablePPO."""

import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecMonitor

from ...core.checkpoint import Checkpoint
from ...core.checks import whole
from ...core.epochs import resumable_epochs
from ...core.saving import StrPath
from ...corpus.trees import Treebank, load_treebank, name_of_treebank, words_of
from ...engine.weights import FIGURE_OF_MERIT
from ...envs.reward import Costs, Reward, RewardFunction, choose_reward, pay
from ...grammar import Grammar
from ...grammar.vocabulary import RARE
from ...nn import torch_state
from ..parser.parser import Parser, load_model
from ..priority import Priority
from ..training.settings import Epoch
from ..training.splits import split
from ..training.state import Epochs, run_of
from .policy import CandidatePolicy
from .vec_env import AgendaVecEnv
from .warm_start import warm_start

_ENVS, _ROUNDS, _BUDGET, _MAX_LENGTH = 64, 10, 500, 40
_HELD_OUT = 300


def train_ppo(
    treebank: Treebank,
    model: StrPath | Grammar | Parser,
    *,
    alpha: float | None = None,
    reward: RewardFunction | None = None,
    seed: int = 0,
    steps: int = 1_000_000,
    warm: bool = True,
    device: str = "cpu",
    tensorboard: StrPath | None = None,
    checkpoint: StrPath | None = None,
    log: Callable[[Epoch], None] | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Parser:
    """Train a `CandidatePolicy` on `AgendaParse-v0`, and return its best round as a parser.

    Args:
        model: its grammar is used, and its policy is the start if this function made it.
        steps: of the environment, over ten rounds.
        warm: first imitate the oracle.
        tensorboard: a folder for logs.
        checkpoint: a file to keep the networks and the optimizer in between rounds, and to go on
            from if it exists. The episodes that were under way then start afresh.
    """
    steps, reward = whole("steps", steps, 1, 2**62), choose_reward(alpha, reward)
    progress = progress or (lambda *_: None)
    grammar, given = load_model(model)
    if given is not None and given.scorer is not None:
        warnings.warn("PPO keeps only the model's grammar, and drops its scorer", stacklevel=2)
    trees = load_treebank(treebank, _MAX_LENGTH, conventions=grammar.conventions)
    parts = split(len(trees))
    held_out = [trees[k] for k in parts.dev[:: 1 + len(parts.dev) // _HELD_OUT]]
    practice = [trees[k] for k in (*parts.scorer_train, *parts.policy_train)]
    start = None if given is None else given.chooser
    keywords: dict[str, Any] = {} if start is None else {"window": start.window}
    env = AgendaVecEnv(
        _ENVS,
        treebank=practice,
        model=grammar,
        reward=reward,
        budget=_BUDGET,
        forget=RARE,
        **keywords,
    )
    agent = new_agent(VecMonitor(env), steps, seed, device)
    policy: Any = agent.policy
    if tensorboard is not None:
        agent.set_logger(configure(str(tensorboard), ["tensorboard"]))
    origin = {"algorithm": "ppo", "treebank": name_of_treebank(treebank), "trees": len(trees)}
    origin |= {"seed": seed, "steps": steps, "warm": warm}
    origin |= asdict(reward) if isinstance(reward, Reward) else {}
    stage = Checkpoint(checkpoint, "ppo", run_of(trees, grammar, origin))

    state, rounds = Epochs(grammar, None, log), min(_ROUNDS, -(-steps // (agent.n_steps * _ENVS)))

    def restore(saved: dict[str, Any]) -> int:
        torch_state.restore(policy, [policy.optimizer], saved)
        agent.num_timesteps = steps * (len(saved["history"]) - 1) // rounds
        return state.restore(saved)

    def capture(done: int) -> dict[str, Any]:
        return state.capture(done) | torch_state.capture(policy, [policy.optimizer])

    for number in resumable_epochs(1 + rounds, stage, restore, capture):
        if number:
            more = max(1, steps * number // rounds - agent.num_timesteps)
            agent.learn(more, reset_num_timesteps=False)
            progress("Training", number, rounds)
        elif start is not None:
            policy.load_chooser(start)
        elif warm:
            progress("Imitating the oracle", 0, 1)
            warm_start(policy, env.native.envs[0], episodes=min(1000, len(practice)), seed=seed)
        priority = Priority(FIGURE_OF_MERIT, None, None, _BUDGET, origin, policy.chooser())
        line = Epoch(
            number, 0.0 if number else None, *_evaluate(grammar, priority, held_out, reward)
        )
        state.add(priority, line)
        if number:
            agent.logger.record("held_out/reward", line.reward)
            agent.logger.dump(agent.num_timesteps)
    agent.logger.close()
    return Parser(grammar, state.result())


def new_agent(env: VecMonitor, steps: int, seed: int, device: str) -> MaskablePPO:
    horizon = min(256, max(16, steps // (_ROUNDS * env.num_envs) // 16 * 16))
    return MaskablePPO(
        CandidatePolicy,
        env,
        learning_rate=1e-3,
        n_steps=horizon,
        batch_size=1024,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.95,
        seed=seed,
        device=device,
    )


def _evaluate(
    grammar: Grammar, priority: Priority, trees: list[Any], reward: RewardFunction
) -> tuple[float, float, float]:
    sentences = [words_of(tree) for tree in trees]
    analyses = Parser(grammar, priority).analyse(sentences)
    rewards = (
        pay(reward, found.tree, gold, Costs(found.pops, found.pushes, len(words)), grammar)
        for found, gold, words in zip(analyses, trees, sentences, strict=True)
    )
    pops, pushes = sum(each.pops for each in analyses), sum(each.pushes for each in analyses)
    return sum(rewards) / len(trees), pops / len(trees), pushes / len(trees)
