"""Several updates beside a single-seed implementation that shares no code: order, targets and optimizers."""

import pytest
import torch

from benchmarks.contenders import plain
from offbench.nets.noise import Stream
from tests.samples import build_agent, random_batch

SEEDS, SLOT = (0, 1, 2), 1


def paired_weights(ours, theirs):
    pairs = [(ours.actor, 0, theirs.actor)]
    for member in range(2):
        pairs += [
            (ours.critics, member, theirs.critics[member]),
            (ours.critics.target, member, theirs.critic_targets[member]),
        ]
    if hasattr(theirs, "actor_target"):
        pairs.append((ours.actor.target, 0, theirs.actor_target))
    if hasattr(theirs, "value"):
        pairs.append((ours.value, 0, theirs.value))
        yield ours.actor.log_std.data[SLOT, 0], theirs.log_std.data
    if hasattr(theirs, "log_alpha"):
        yield ours.temperature.log.data[SLOT, 0], theirs.log_alpha.data
    for network, member, sequential in pairs:
        for layer, linear in zip(network.mlp.layers, sequential[::2], strict=True):
            yield layer.weight.data[SLOT, member].T, linear.weight.data
            yield layer.bias.data[SLOT, member, 0], linear.bias.data


@pytest.mark.parametrize("name", plain.AGENTS)
def test_the_same_losses_and_weights(name):
    ours, theirs = build_agent(name, SEEDS, steps=8), plain.AGENTS[name](5, 4, (8, 6), steps=8)
    # Targets that start apart from their networks show a wrong rate or a missed update.
    for weight in ours.critics.target.parameters():
        weight.mul_(0.5)
    for own, other in paired_weights(ours, theirs):
        other.copy_(own)
    stream = Stream(SEEDS, "updates")
    for number in range(1, 7):
        batch = random_batch(SEEDS, number)
        theirs.normal = lambda like, noise=stream.at(number): noise.normal(*like.shape)[SLOT]  # noqa: B008
        own = batch.map(lambda column: column[SLOT])
        expected = theirs.update(own.obs, own.action, own.reward, own.next_obs, own.terminated.float())
        found = ours.update(batch, stream.at(number), number % ours.period)
        for key, value in expected.items():
            assert found[key][SLOT].mean().item() == pytest.approx(value.item(), rel=1e-4)
    for own, other in paired_weights(ours, theirs):
        torch.testing.assert_close(own, other, rtol=0, atol=1e-6)
