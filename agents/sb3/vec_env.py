"""Stable-Baselines3's `VecEnv` over the native vector environment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from ...envs import AgendaParseEnv, AgendaParseVectorEnv


class AgendaVecEnv(VecEnv):
    """Many copies of `AgendaParse-v0`, whose keywords it takes. `VecMonitor` adds episode logs."""

    def __init__(self, num_envs: int = 64, **keywords: Any) -> None:
        native = AgendaParseVectorEnv(num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **keywords)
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
        observations, rewards, ended, _, infos = self.native.step(self._actions)
        own: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(ended):
            final = infos["final_info"]
            own[index] = {name: final[name][index] for name in final if not name.startswith("_")}
            own[index]["terminal_observation"] = infos["final_obs"][index]
            own[index]["TimeLimit.truncated"] = False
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

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        if method_name == "action_masks" and indices is None:
            return list(self.native.action_masks())  # MaskablePPO asks at every step
        return [getattr(env, method_name)(*arguments, **keywords) for env in self._envs(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._envs(indices)]

    def _envs(self, indices: VecEnvIndices) -> Iterator[AgendaParseEnv]:
        return (self.native.envs[index] for index in self._get_indices(indices))
