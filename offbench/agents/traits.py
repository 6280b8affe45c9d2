"""What an agent is, worked out once from what its class declares. Training asks only this."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    offline: bool
    """It learns from a dataset before any online step."""
    bootstraps: bool
    """It learns values from TD targets, so each of its rows must end the task or have a successor."""
    takes_discrete: bool
    stacks: bool
    """Several seeds can train in one module."""
    static: bool
    """Its batches and its update can be compiled or captured."""
    batch_fields: frozenset[str]
    """The optional fields of a Batch that its update reads."""
    online_only: bool
    """Its batches need the environment itself, and cannot be made of logged or imagined rows."""

    @property
    def takes_dataset(self) -> bool:
        return self.offline or (self.bootstraps and not self.online_only)

    @property
    def takes_imagined_rows(self) -> bool:
        """An imagined row has no return-to-go, which an agent can do without only if it bootstraps."""
        lacks_targets = not self.bootstraps and (not self.offline or "return_to_go" in self.batch_fields)
        needs_later_rows = self.takes_goal or self.takes_chunks
        return not (self.online_only or self.undoes_delay or lacks_targets or needs_later_rows)

    @property
    def takes_goal(self) -> bool:
        """Its policy is given a state to reach, and learns from goals in hindsight and not from rewards."""
        return "goal" in self.batch_fields

    @property
    def takes_chunks(self) -> bool:
        return "action_chunk" in self.batch_fields

    @property
    def needs_rewards(self) -> bool:
        return (self.bootstraps and not self.takes_goal) or "return_to_go" in self.batch_fields

    @property
    def needs_whole_episodes(self) -> bool:
        return "timestep" in self.batch_fields

    @property
    def undoes_delay(self) -> bool:
        """Each of its actions is stored with the state in which it took effect."""
        return "true_obs" in self.batch_fields

    @property
    def draws_from_model(self) -> bool:
        return "imagined_next_obs" in self.batch_fields
