import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import SAC
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from parsegym import InputError, Parser
from parsegym.agents import Priority
from parsegym.agents.sb3 import AgendaVecEnv, CandidatePolicy, ItemPolicy, train_ppo, warm_start
from parsegym.agents.sb3.ppo import new_agent
from parsegym.corpus import read_trees
from parsegym.engine.weights import FIGURE_OF_MERIT
from parsegym.envs import Reward
from parsegym.eval import curve, evaluate
from parsegym.oracles import DeltaOracle

PARSE, PRIORITY = "parsegym:AgendaParse-v0", "parsegym:AgendaPriority-v0"
POP, SCORE = "parsegym:AgendaParse-v1", "parsegym:AgendaScore-v0"
TOY = "parsegym:AgendaParse-Toy-v1"


@pytest.mark.parametrize("name", [PARSE, PRIORITY, POP, SCORE, TOY])
@pytest.mark.filterwarnings("error", "ignore:.*unconventional shape", "ignore:.*out of date")
def test_stable_baselines_finds_nothing_wrong(name):
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize(("name", "limit"), [(PARSE, None), (POP, 25)])
def test_the_vec_env_matches_the_stock_one(name, limit):
    ours = AgendaVecEnv(3, name, window=4, max_episode_steps=limit)
    stock = DummyVecEnv([lambda: gymnasium.make(name, limit, window=4)] * 3)
    for envs in (ours, stock):
        envs.seed(5)
        envs.set_options([{"index": 3}, {}, {"max_length": 4}])
    np.testing.assert_equal(ours.reset(), dict(stock.reset()))
    ended = 0
    for actions in np.random.default_rng(0).integers(0, 5, (300, 3)):
        have, want = ours.step(actions), stock.step(actions)
        np.testing.assert_equal(have[:3], (dict(want[0]), *want[1:3]))
        np.testing.assert_equal(*(envs.env_method("action_masks") for envs in (ours, stock)))
        assert ours.reset_infos == stock.reset_infos
        for index in np.flatnonzero(want[2]):
            ended += 1
            np.testing.assert_equal(have[3][index], want[3][index])
    assert ended > 3


@pytest.fixture(scope="module")
def warmed(sample_grammar):
    envs = AgendaVecEnv(2, treebank="sample:train", model=sample_grammar)
    model = MaskablePPO(CandidatePolicy, envs, n_steps=64, seed=0)
    warm_start(model.policy, envs.native.envs[0], episodes=400)
    return model


def test_permuting_candidates_permutes_the_policy(warmed):
    env = gymnasium.make(PARSE)
    env.reset(seed=1)
    seen, order = env.step(0)[0], np.random.default_rng(0).permutation(32)
    moved = seen | {"candidates": seen["candidates"][order]}
    moved["action_mask"] = seen["action_mask"][[*order, 32]]
    first, second = (warmed.policy.obs_to_tensor(each)[0] for each in (seen, moved))
    chances = [warmed.policy.get_distribution(x).distribution.probs[0] for x in (first, second)]
    torch.testing.assert_close(chances[0][order], chances[1][:32])
    torch.testing.assert_close(*(warmed.policy.predict_values(x) for x in (first, second)))


def test_the_warm_start_saves_pops_and_the_compiled_policy_is_the_same(warmed, sample_grammar):
    cold = MaskablePPO(CandidatePolicy, warmed.get_env(), seed=0)
    compiled, untaught = (
        Parser(sample_grammar, Priority(FIGURE_OF_MERIT, chooser=model.policy.chooser()))
        for model in (warmed, cold)
    )
    played, parsed, plain = (evaluate(each, "sample:dev") for each in (warmed, compiled, untaught))
    assert (played.per_sentence.pops == parsed.per_sentence.pops).mean() > 0.9  # near ties may flip
    assert played.pops < 0.97 * plain.pops and played.f1 > plain.f1 - 2


def test_stable_baselines_saves_and_reloads_the_policy(warmed, tmp_path):
    warmed.save(tmp_path / "model")
    loaded = MaskablePPO.load(tmp_path / "model")
    np.testing.assert_equal(loaded.policy.chooser(), warmed.policy.chooser())
    with pytest.raises(InputError, match="no environment"):
        evaluate(loaded, "sample:dev")


def test_training_logs_saves_reloads_and_goes_on(sample_grammar, tmp_path):
    lines = []
    parser = train_ppo("sample", sample_grammar, steps=3000, tensorboard=tmp_path, log=lines.append)
    assert len(lines) == 4 and next(tmp_path.glob("events.*")).stat().st_size > 500
    parser.save(tmp_path / "model")
    words = [["The", "old", "dog", "slept", "."]]
    assert Parser.load(tmp_path / "model").analyse(words) == parser.analyse(words)
    again = []
    train_ppo("sample", tmp_path / "model", steps=1, log=again.append)
    assert again[0].reward == max(line.reward for line in lines)


class PaysForPops(Reward):
    def speed(self, costs):
        return -super().speed(costs)


def test_ppo_learns_what_its_reward_asks(sample_grammar):
    """Paid for pops or charged for them, it must come to stop less or more readily."""
    trees = [tree for tree in read_trees("sample") if len(tree.leaves()) <= 5]
    biases = []
    for reward in (PaysForPops(10), Reward(10)):
        envs = AgendaVecEnv(32, treebank=trees, model=sample_grammar, reward=reward)
        agent = new_agent(VecMonitor(envs), 0, 0, "cpu")
        agent.policy.heads.stop.bias.data[:] = -1.0
        biases.append(agent.learn(6000).policy.chooser().stop[-1])
    assert biases[0] < -1.002 and biases[1] > -0.998


def test_stock_agents_run_and_go_on_a_curve():
    """This is of the plumbing alone: each point must be its own agent's."""
    sac = SAC("MlpPolicy", make_vec_env(PRIORITY, 2), learning_starts=20, buffer_size=99, seed=0)
    stock = MaskablePPO("MultiInputPolicy", gymnasium.make(PARSE), n_steps=64, seed=0)
    agents = {"sac": sac.learn(60), "stock": stock.learn(64)}
    drawn = curve(agents, "sample:dev", limit=8, baselines=["cky"])
    assert [name for name, _ in drawn.points] == ["sac", "stock", "cky"]
    for (name, point), env in zip(drawn.points, (PRIORITY, PARSE), strict=False):
        model = agents[name]
        want = evaluate(
            lambda seen, model=model: predict(model, seen),
            "sample:dev",
            env=gymnasium.make(env),
            limit=8,
        )
        assert point.details["reward"] == pytest.approx(want.reward, abs=1e-3)


def predict(model, seen):
    masks = {"action_masks": seen["action_mask"]} if isinstance(seen, dict) else {}
    return model.predict(seen, deterministic=True, **masks)[0]


def test_evaluation_keeps_to_a_wrappers_masks():
    def drop_only(env):
        return np.arange(66) == 32

    env = ActionMasker(gymnasium.make(POP), drop_only)
    model = MaskablePPO(ItemPolicy, env, seed=0)
    for given in (env, None):
        assert evaluate(model, "sample:dev", env=given, limit=4).pops == 0
    assert evaluate(model, "sample:dev", env=gymnasium.make(POP), limit=4).pops > 0


def test_evaluation_obeys_an_oracle_that_it_is_given_and_no_other():
    env = DeltaOracle(gymnasium.make(POP, treebank="sample:dev"), 1)
    model = MaskablePPO(ItemPolicy, env, seed=0)
    taught, alone = (evaluate(model, "sample:dev", env=given, limit=9) for given in (env, None))
    assert (taught.f1, taught.setting) == (100, "δ=1") and alone.pops > 1.5 * taught.pops


def test_evaluation_carries_a_recurrent_state():
    env = gymnasium.make(PRIORITY, pops_a_word=1)
    model = RecurrentPPO("MlpLstmPolicy", env, policy_kwargs={"lstm_hidden_size": 8}, seed=0)
    model.policy.action_net.weight.data *= 1000

    class Carrier:
        def reset(self):
            self.state = None

        def __call__(self, seen):
            action, self.state = model.predict(seen, self.state, deterministic=True)
            return action

    agents = model, Carrier(), lambda seen: model.predict(seen, deterministic=True)[0]
    have, want, forgetful = (evaluate(each, "sample:dev", env=env, limit=6) for each in agents)
    assert have.pops == want.pops != forgetful.pops


def test_a_function_is_scored_like_the_parser_that_it_imitates(sample_grammar):
    env = gymnasium.make(PARSE, model=sample_grammar)

    def agent(seen):
        assert env.unwrapped.gold is None
        return 32 * seen["action_mask"][32]

    have = evaluate(agent, "sample:dev", env=env)
    want = evaluate(Parser(sample_grammar, search="fom", overtime=1), "sample:dev")
    assert (have.f1, have.pops, have.pushes) == (want.f1, want.pops, want.pushes)
    returns = []
    for tree in read_trees("sample:dev"):
        seen, has_ended = env.reset(options={"tree": tree})[0], False
        while not has_ended:
            seen, reward, has_ended, _, _ = env.step(32 * seen["action_mask"][32])
            returns.append(reward)
    assert have.reward == pytest.approx(sum(returns) / have.sentences) == want.reward
