"""Teaching a policy the oracle's choices before any reinforcement."""

from typing import Any

import numpy as np
import torch

from ...envs import AgendaParseEnv
from ...oracles import DeltaOracle
from .policy import CandidatePolicy

_MOST_STATES = 24  # from one episode, so that long sentences do not crowd out the rest
_BATCH, _PASSES, _RATE = 256, 8, 3e-3


def warm_start(
    policy: CandidatePolicy, env: AgendaParseEnv, *, episodes: int = 1000, seed: int = 0
) -> None:
    """Fit the actor to prefer gold candidates, in states on the way of the default order.

    Args:
        env: an `AgendaParse-v0` like the one that the policy is for. It is left as it is.
    """
    oracle = DeltaOracle(env.unwrapped.clone(), 0.0)  # type: ignore[attr-defined]
    rng = np.random.default_rng(seed)
    oracle.reset(seed=seed)
    rows = [row for _ in range(episodes) for row in _episode(oracle, rng)]
    if not rows:
        return
    seen = {key: torch.tensor(np.stack([row[key] for row in rows])).float() for key in rows[0]}
    optimizer = torch.optim.Adam(policy.heads.parameters(), _RATE)
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(_PASSES)])
    for batch in np.array_split(order, -(-len(order) // _BATCH)):
        chosen = {key: values[batch].to(policy.device) for key, values in seen.items()}
        logp = policy.heads.forward_actor(chosen)[:, :-1].log_softmax(1)
        loss = -logp.masked_fill(chosen["is_gold"] == 0, -1e8).logsumexp(1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    optimizer.zero_grad()


def _episode(oracle: DeltaOracle, rng: np.random.Generator) -> list[dict[str, Any]]:
    env: Any = oracle.unwrapped
    seen, _ = oracle.reset()
    rows, has_ended = [], False
    while not (has_ended or seen["action_mask"][-1]):
        if rng.random() < 0.1 and (gold := [item.id for item in oracle.gold_agenda()]):
            is_gold = np.isin(env.episode._window.places["push"], gold) & env.action_masks()[:-1]
            if is_gold.any():
                rows.append(seen | {"is_gold": is_gold})
        seen, _, has_ended, _, _ = env.step(0)
    return [rows[k] for k in rng.permutation(len(rows))[:_MOST_STATES]]
