"""A command's options in `--help`, under headings that say what they are for."""

import click

from offbench.grouping import grouped

OPTIONS_BY_HEADING = {
    "What to keep": "distill:method distill:ratio distill:size distill:unit distill:min_size distill:policy",
    "What to record": "collect:policy collect:replay collect:size collect:noise collect:seed",
    "How to estimate": "estimate:method estimate:discount estimate:horizon",
    "What to play": "evaluate:episodes evaluate:seed",
    "How long, and from where": "steps online_steps seeds train:start_from",
    "Which runs": "where estimator",
    "Which figure": "last best spread",
    "Picking settings": "select_on select_by select_once merge_settings",
    "Table": "view by rename baseline published published_for versus report:policies",
    "Plot": "report:plot against metric",
    "Settings": "settings config presets distill:seed estimate:seed diagnose:seed",
    "Environment": "env legacy action_bounds observation_delay action_delay",
    "Evaluation": "eval_every eval_episodes train:holdout train:estimate keep_best save_policies",
    "What has moved": "rerun:dataset rerun:start_from",
    "What to write": "convert:to convert:trim",
    "How to test": "diagnose:run diagnose:holdout diagnose:horizon",
    "Reading a file": "columns time_limit num_envs discrete d4rl_compat",
    "Your own code": "agent network callbacks parts",
    "Hardware and speed": "device precision engine stack jobs workers scheduler shard",
    "Output": "out kind overwrite plot video as_json record force dry_run checkpoint_every tensorboard wandb",
}
"""By their names in Python. One that is `command:name` has that heading in that command alone."""
HEADINGS = {name: heading for heading, names in OPTIONS_BY_HEADING.items() for name in names.split()}
FIRST, LAST, ALWAYS_LAST = "Options", "Messages", ("--verbose", "--help")
ORDER = (FIRST, *OPTIONS_BY_HEADING, LAST)
FEWEST_TO_GROUP = 8


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        records = {each: line for each in options if (line := each.get_help_record(ctx))}
        sections = (
            grouped(records, self._heading) if len(records) >= FEWEST_TO_GROUP else {FIRST: list(records)}
        )
        for heading in sorted(sections, key=ORDER.index):
            with formatter.section(heading):
                formatter.write_dl([records[option] for option in sections[heading]])

    def _heading(self, option: click.Option) -> str:
        usual = LAST if option.opts[-1] in ALWAYS_LAST else HEADINGS.get(str(option.name), FIRST)
        return HEADINGS.get(f"{self.name}:{option.name}", usual)
