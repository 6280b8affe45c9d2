"""Chen et al., "Decision Transformer: Reinforcement Learning via Sequence Modeling" (2021).

As in CORL, sequences are padded on the right and the last layer is normalized. The batch and the rate are the
paper's, where CORL has 4096 and 8e-4. The loss averages over real steps; CORL's counts the padding as zeros.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from offbench.agents.base import DataStats, Memory, Metrics, Setup
from offbench.agents.networks import Activation, NetworkAgent, NetworkConfig
from offbench.errors import InputError
from offbench.nets.axes import mean_per_seed
from offbench.nets.initialization import normal
from offbench.nets.layers import Linear, MLPConfig
from offbench.nets.network import Network
from offbench.nets.noise import Noise
from offbench.nets.transformer import Transformer
from offbench.per_trial import PerTrial, PerTrialUnlessZero
from offbench.replay.rows import Batch
from offbench.replay.views import Sequences, Transitions
from offbench.settings import Count, Flag, Fraction, NonNegative, Positive, Real, Whole, Widths, added
from offbench.tasks.task import Task

PUBLISHED_WARMUP, MOST_TIMESTEPS = 10_000, 4096
OBSERVATION_TOKENS = slice(1, None, 3)


@dataclass(frozen=True)
class DTConfig(NetworkConfig):
    hidden: Widths = (128, 128, 128)
    """The width of each block."""
    batch_size: Count = 64
    context: Count = 20
    heads: Count = 1
    activation: Activation = added("gelu")
    layer_norm: Flag = added(True)
    dropout: Fraction = 0.1
    actor_lr: PerTrial[Positive] = 1e-4
    lr_warmup: Whole | None = None
    weight_decay: PerTrialUnlessZero[NonNegative] = 1e-4
    max_gradient_norm: PerTrial[Positive] = 0.25
    return_scale: Positive = 0.001
    target_return: Real | None = None
    timesteps: Count | None = None
    """How many have an embedding of their own. Later ones share the last."""

    def _replaced(self) -> tuple[str, ...]:
        """A network of the user's own takes the place of each block's MLP."""
        return ("activation",) if self.network else ()

    def _style(self, base: MLPConfig, is_actor: bool) -> MLPConfig:
        """As in GPT-2, dropout is around the MLPs and not inside them."""
        return replace(super()._style(base, is_actor), dropout=0.0)


class SequenceActor(Network):
    def __init__(
        self, noise: Noise, obs_dim: int, action_dim: int, config: DTConfig, style: MLPConfig
    ) -> None:
        super().__init__()
        width, init, self.timesteps = config.hidden[0], style.init, config.timesteps or MOST_TIMESTEPS
        self.embeddings = nn.ModuleList(
            Linear(noise, 1, size, width, init) for size in (1, obs_dim, action_dim)
        )
        self.clock = Linear(noise, 1, self.timesteps, width, init)
        self.transformer = Transformer(noise, width, len(config.hidden), config.heads, config.dropout, style)
        self.head = Linear(noise, 1, width, action_dim, init)

    def forward(
        self, to_go: Tensor, obs: Tensor, action: Tensor, timestep: Tensor, noise: Noise | None = None
    ) -> Tensor:
        """Each step's action, from all that came before it. Everything is `[seed, row, step, ...]`."""
        # A product with one-hot rows, since the gradient of a look-up adds in no fixed order.
        timestep = timestep.flatten(1).clamp(max=self.timesteps - 1).unsqueeze(-1)
        time = self.clock((timestep == torch.arange(self.timesteps, device=obs.device)).float())
        inputs = zip(self.embeddings, (to_go.unsqueeze(-1), obs, action), strict=True)
        tokens = torch.stack([embed(each.flatten(1, 2)) + time for embed, each in inputs], 2)
        outputs = self.transformer(tokens.view(*obs.shape[:2], -1, time.shape[-1]), noise, OBSERVATION_TOKENS)
        return self.head(outputs.flatten(1, 2)).tanh().view_as(action)


class DT(NetworkAgent[DTConfig]):
    """A transformer that acts so as to earn the return that it is asked for."""

    defaults = DTConfig()
    default_steps = 100_000
    needs = ("return_to_go", "timestep")
    has_memory = True
    actor_init = MLPConfig(normal(0.02))

    def __init__(self, config: DTConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        warmup = min(PUBLISHED_WARMUP, setup.steps // 10) if config.lr_warmup is None else config.lr_warmup
        actor = SequenceActor(setup.initial_noise(), *setup.dims, config, self.actor_style)
        self.actor = self.trainable(
            actor, config.actor_lr, warmup_steps=warmup, max_norm=config.max_gradient_norm
        )
        self.inputs_per_row = 3 * config.context
        self.attention_per_row = len(config.hidden) * config.heads * self.inputs_per_row**2

    @classmethod
    def resolve(cls, config: DTConfig, stats: DataStats) -> DTConfig:
        if len(set(config.hidden)) > 1 or config.hidden[0] % config.heads:
            raise InputError(
                f"The blocks of dt cannot have the widths {config.hidden}. Give each the same one, a "
                "multiple of heads, such as hidden=128,128,128."
            )
        return replace(
            config,
            target_return=stats.best_return if config.target_return is None else config.target_return,
            timesteps=config.timesteps or min(stats.longest_episode, MOST_TIMESTEPS),
        )

    def batch_view(self, transitions: Transitions, task: Task | None) -> Sequences:
        return replace(Sequences(**vars(transitions)), steps=self.config.context)

    def update(self, batch: Batch, noise: Noise, tick: int) -> Metrics:
        to_go = self.config.return_scale * batch.return_to_go
        action = self.actor(to_go, batch.obs, batch.action, batch.timestep, noise)
        actor_loss = self.actor_loss(batch, action)
        self.actor.minimize(actor_loss)
        return {"actor_loss": actor_loss}

    def actor_loss(self, batch: Batch, action: Tensor) -> Tensor:
        """The squared error of `[seed, row, step, action]`, averaged over the steps that are not padding."""
        error = batch.valid * (action - batch.action).square().mean(-1)
        return error.mean(-1) / mean_per_seed(batch.valid.float())

    def act_with_memory(self, obs: Tensor, noise: Noise, memory: Memory) -> tuple[Tensor, Memory]:
        config, zero = self.config, torch.zeros_like(obs[..., 0])
        earned = memory.get("earned", zero)
        now = {
            "to_go": config.return_scale * (torch.full_like(zero, config.target_return or 0) - earned),
            "obs": obs,
            "action": obs.new_zeros(*obs.shape[:2], self.setup.action_dim),  # Yet to be chosen.
            "timestep": memory["timestep"][:, :, -1] + 1 if memory else zero.long(),
        }
        window = {name: value.unsqueeze(2) for name, value in now.items()}
        if not memory:
            padded = {name: torch.cat([value] * config.context, 2) for name, value in window.items()}
            return self.actor(**window)[:, :, 0], padded | {"earned": earned}
        # The memory holds the latest steps in order. Until they fill it, it is padded with the newest.
        timestep, places = window["timestep"], torch.arange(config.context, device=obs.device)
        newest = timestep.clamp(max=config.context - 1)
        sources = torch.where(places < newest, places + (timestep > newest).long(), config.context)
        window = {name: _take(torch.cat([memory[name], window[name]], 2), sources) for name in now}
        return _take(self.actor(**window), newest)[:, :, 0], window | {"earned": earned}

    def remember(self, memory: Memory, action: Tensor, reward: Tensor) -> Memory:
        is_newest = memory["timestep"] == memory["timestep"][:, :, -1:]
        actions = torch.where(is_newest.unsqueeze(-1), action.unsqueeze(2), memory["action"])
        return memory | {"action": actions, "earned": memory["earned"] + reward}


def _take(values: Tensor, steps: Tensor) -> Tensor:
    """From `[seed, row, step, ...]`, each row's own `[seed, row, count]` steps."""
    if values.ndim > steps.ndim:
        steps = steps.unsqueeze(-1).expand(-1, -1, -1, values.shape[-1])
    return values.gather(2, steps)
