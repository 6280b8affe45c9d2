"""One update on made-up rows, for the checks of a user's agent."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from offbench.agents.base import Agent, Config
from offbench.agents.reinforce import Reinforce
from offbench.engine.stepping import rehearsal
from offbench.errors import InputError
from offbench.nets.noise import Noise, Stream
from offbench.replay.rows import Batch

LARGEST = {"batch_size": 256, "critics": 10, "context": 4}


def smaller(config: Config) -> Config:
    sizes: dict[str, Any] = {
        key: min(vars(config)[key], LARGEST[key]) for key in vars(config) if key in LARGEST
    }
    return replace(config, **sizes)


def states_after_an_update(agent: Agent, name: str) -> list[Tensor]:
    """The agent is left as it was."""
    state = list(agent.state_dict().values())
    with rehearsal(state):
        try:
            agent.update(_made_up_batch(agent), Stream(agent.setup.seeds, "updates").at(1), 0)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{name} fails in its first update, with {error!r}. Each loss must be [seed, row], and must "
                "depend on every weight of the network that it trains, with no detach() or item() on the way."
            ) from error
        return [tensor.nan_to_num() for tensor in state]


def batch_rows(agent: Agent) -> int:
    """REINFORCE's batch is an episode, which must fit its `timesteps`."""
    return (agent.config.timesteps or 1) if isinstance(agent, Reinforce) else agent.config.batch_size


def _made_up_batch(agent: Agent) -> Batch:
    setup, noise = agent.setup, Stream(agent.setup.seeds, "rehearsal").at(0)
    traits, rows = agent.traits(), batch_rows(agent)
    shape = (rows, agent.config.context) if agent.has_memory and not traits.takes_chunks else (rows,)
    chunk = (agent.config.n_step,) if traits.takes_chunks else ()
    # Later seeds get wider values, so that a maximum over all seeds is never the first one's.
    spread = torch.tensor(setup.seeds).view(-1, *[1] * len(shape)) + 1
    obs, next_obs = (spread.unsqueeze(-1) * noise.normal(*shape, setup.obs_dim) for _ in range(2))
    action, next_action = (2 * noise.uniform(*shape, setup.action_dim) - 1 for _ in range(2))
    reward, goes_on = spread * noise.normal(*shape), noise.uniform(*shape) < 0.8
    state = setup.obs_dim - setup.pending_width
    return Batch(
        obs=obs,
        action=(action == action.amax(-1, keepdim=True)).float() if setup.discrete else action,
        reward=reward,
        next_obs=next_obs,
        terminated=~goes_on,
        discount=0.99 * goes_on,
        next_action=next_action,
        has_next_action=goes_on,
        return_to_go=reward,
        is_real=(torch.arange(shape[-1]) % 2 == 0).expand_as(goes_on),
        imagined_next_obs=noise.normal(2, agent.model_draws, *shape, setup.obs_dim),
        true_obs=obs[..., :state],
        true_next_obs=next_obs[..., :state],
        timestep=torch.zeros_like(reward, dtype=torch.int64),
        valid=goes_on.new_ones(*goes_on.shape, *chunk),
        action_chunk=2 * noise.uniform(*shape, *chunk, setup.action_dim) - 1,
        goal=next_obs[..., : setup.frame_dim],
        value_goal=next_obs[..., : setup.frame_dim],
    )


def made_up_input(agent: Agent, noise: Noise, rows: int) -> Tensor:
    """What `act` takes."""
    return noise.normal(rows, agent.setup.obs_dim + agent.traits().takes_goal * agent.setup.frame_dim)
