"""Stable-Baselines3's `VecEnv` over the native vector environment."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from ...core.errors import InputError
from ...envs import AgendaParseVectorEnv
from ...envs.vector_env import AgendaVectorEnv


class AgendaVecEnv(VecEnv):
    """Many copies of an environment, whose keywords it takes. `VecMonitor` adds episode logs.

    Args:
        env_id: any of parsegym's but `AgendaPriority-v0`; by default `AgendaParse-v0`.
    """

    def __init__(self, num_envs: int = 64, env_id: str | None = None, **keywords: Any) -> None:
        keywords["autoreset_mode"] = AutoresetMode.SAME_STEP
        native: Any
        if env_id is None:
            native = AgendaParseVectorEnv(num_envs, **keywords)
        elif gymnasium.spec(env_id.removeprefix("parsegym:")).vector_entry_point:
            native = gymnasium.make_vec(env_id, num_envs, **keywords)
        else:
            native = None
        if not isinstance(native, AgendaVectorEnv):
            raise InputError(f"{env_id} has no vector form in parsegym; use SB3's make_vec_env")
        self.native = native
        super().__init__(num_envs, native.single_observation_space, native.single_action_space)
        self.metadata = {**self.metadata, "render_fps": native.metadata["render_fps"]}

    def reset(self) -> Any:
        chosen = dict(enumerate(zip(self._seeds, self._options, strict=True)))
        observations, infos = self.native._reset(chosen)
        self.reset_infos = [{"sentence": int(index)} for index in infos["sentence"]]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, infos = self.native.step(self._actions)
        ended = terminated | truncated
        own: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(ended).tolist():
            final = infos["final_info"]
            own[index] = {name: final[name][index] for name in final if _has(final, name, index)}
            own[index]["terminal_observation"] = infos["final_obs"][index]
            own[index]["TimeLimit.truncated"] = not terminated[index]
            self.reset_infos[index] = {"sentence": int(infos["sentence"][index])}
        return observations, rewards.astype(np.float32), ended, own

    def close(self) -> None:
        self.native.close()

    def get_images(self) -> list[np.ndarray]:
        return list(self.native.render())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(env, attr_name) for env in self._envs(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for env in self._envs(indices):
            setattr(env, attr_name, value)
        self.native._note_changes()

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        if method_name == "action_masks" and indices is None:
            return list(self.native.action_masks())  # MaskablePPO asks at every step
        self.native._note_changes()
        return [getattr(env, method_name)(*arguments, **keywords) for env in self._envs(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._envs(indices)]

    def _envs(self, indices: VecEnvIndices) -> Iterator[Any]:
        return (self.native.envs[index] for index in self._get_indices(indices))


def _has(infos: dict[str, Any], name: str, index: int) -> bool:
    return not name.startswith("_") and infos[f"_{name}"][index]
