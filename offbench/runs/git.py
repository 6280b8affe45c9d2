"""The state of the git repository that holds the working folder.

A repository may come from anyone, and its configuration can name programs for git to run. None of them runs.
"""

import os
import subprocess
from dataclasses import dataclass

EMPTY = "OFFBENCH_EMPTY"
"""A variable with no text. Unlike `-c`, `--config-env` can set a key that has `=` in it."""
PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class GitState:
    commit: str
    modified: bool
    """Whether a tracked file differs from that commit."""

    def __str__(self) -> str:
        return self.commit[:12] + " (modified)" * self.modified


def read_git_state() -> GitState | None:
    """None outside a repository, before its first commit, and without git 2.31 or later."""
    try:
        commit = _git("rev-parse", "--verify", "HEAD").strip()
        filters = (
            key for key in _git("config", "-z", "--list", "--name-only").split("\0") if _is_filter(key)
        )
        # To look inside a submodule, git would follow that one's own configuration.
        changes = _git(
            *(f"--config-env={key}={EMPTY}" for key in filters),
            *("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty", "--no-renames"),
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return GitState(commit, bool(changes))


def _is_filter(key: str) -> bool:
    return key.startswith("filter.")


def _git(*arguments: str) -> str:
    # With no protocol allowed, a partial clone cannot fetch what it lacks.
    variables = os.environ | {EMPTY: "", "GIT_ALLOW_PROTOCOL": ""}
    variables.pop("GIT_CONFIG", None)  # It would hide the repository's filters from `git config` alone.
    inert = (
        "--no-optional-locks",
        f"--config-env=core.fsmonitor={EMPTY}",
        "-c",
        f"core.hooksPath={os.devnull}",
    )
    answer = subprocess.run(
        ["git", *inert, *arguments],
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=PATIENCE_SECONDS,
    )
    return os.fsdecode(answer.stdout)
