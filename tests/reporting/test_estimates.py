"""Estimates are labelled, and pool neither with scores nor with estimates of another kind."""

import math

import pytest

import offbench
from tests.reporting.made_up import cells, subset, with_beta, write_estimate, write_run, write_unevaluated


def test_runs_with_no_environment_show_their_final_estimates(cli):
    for seed, value in enumerate((20, 40)):
        write_estimate(write_estimate(write_unevaluated(seed), 999, step=10), value, supported=seed == 0)
    write_estimate(write_unevaluated(2), 999, step=10)
    write_estimate(write_unevaluated(3), math.nan)
    write_estimate(write_unevaluated(4, status="failed"), 999)
    text = cli("report --baseline").stdout
    assert (
        "estimate 30.0 ± 127.1 (n=2, 1 unsupported, 2 not estimated, 1 failed, by model, discount 0.99)"
        in text
    )
    assert "discounted 5.000" in text
    assert "Normalized score" not in text
    (cell,) = cells(cli)
    assert (cell["estimate_mean"], cell["score_mean"], cell["return_mean"]) == (30, None, None)
    assert "No dataset has a score" in cli("report --table aggregates", status=2).stderr


def test_a_score_is_shown_before_an_estimate(cli):
    write_estimate(write_run(), 999)
    assert "999" not in cli("report").stdout
    assert "estimate 999.0 (n=1)" in cli("report --table estimates").stdout


@pytest.mark.parametrize(
    ("other", "name"),
    [
        ({"method": "fqe"}, "fqe, discount 0.99"),
        ({"discount": 0.995}, "model, discount 0.995"),
        ({"settings": "hidden=8,8, lr=0.1"}, "model, discount 0.99, hidden=8,8, lr=0.1"),
        ({"data": "b" * 64}, "model, discount 0.99, data bbbbbbbbbb"),
    ],
)
def test_estimates_of_another_kind_are_neither_pooled_nor_picked_among(cli, other, name):
    write_estimate(write_unevaluated(0), 10)
    write_estimate(write_unevaluated(1), 20, **other)
    table = offbench.report(table="estimates")
    assert dict(table[["estimator", "estimate_mean"]].to_numpy()) == {"model, discount 0.99": 10, name: 20}
    assert offbench.report()["estimated_seeds"].tolist() == [1]
    assert offbench.report(estimator=name)["estimate_mean"].tolist() == [20]
    write_estimate(write_unevaluated(0, **with_beta(1.0)), 30, **other)
    assert "--estimator" in cli("report --select-on 0", status=2).stderr


def test_seeds_that_were_estimated_on_their_own_draws_of_a_subset_pool():
    for seed in range(2):
        write_estimate(write_unevaluated(seed, dataset=subset(seed=seed)), 10 * seed)
    assert offbench.report()["estimate_mean"].tolist() == [5]


def test_an_unsupported_estimate_never_wins(cli):
    for beta, estimate, score, supported in ((1.0, 10, 50, True), (2.0, 20, 30, True), (4.0, 99, 0, False)):
        for seed in range(3):
            run = write_run(seed, [2 * score], **with_beta(beta))
            write_estimate(run, estimate, supported or seed == 0)
    (cell,) = cells(cli, "--select-on 0,1 --select-by estimate")
    assert (cell["settings"]["beta"], cell["score_mean"], cell["selected_by"]) == (2, 30, "estimate")
    assert cells(cli, "--select-on 0,1")[0]["settings"]["beta"] == 1


def test_nothing_is_picked_where_no_estimate_is_supported(cli):
    for beta in (1.0, 2.0):
        for seed in range(2):
            write_estimate(write_unevaluated(seed, **with_beta(beta)), beta, supported=False)
    (cell,) = cells(cli, "--select-on 0")
    assert (cell["selected"], cell["estimate_mean"], cell["settings"]) == (None, None, {})
    assert "No setting could be picked for iql on data." in cli("report --select-on 0").stdout


def test_agreement_is_measured_over_the_policies_that_have_both():
    for seed, (estimate, score) in enumerate(((1, 10), (2, 50), (3, 30), (4, 0))):
        write_estimate(write_run(seed, [2 * score]), estimate, supported=seed < 3)
    write_run(4, [1000])
    (line,) = offbench.report(table="agreement").to_dict("records")
    keys = ("policies", "unsupported", "spearman", "regret", "supported_regret", "random_regret")
    assert [line[key] for key in keys] == pytest.approx([4, 1, -0.4, 1, 0.4, 0.55])


def test_damaged_estimates_leave_the_score(cli):
    (write_run().path / "estimates.csv").write_text("step\n30,x")
    result = cli("report")
    assert "25.0 (n=1)" in result.stdout
    assert "estimates.csv is damaged" in result.stderr


def test_plots_label_estimates_and_ring_the_unsupported():
    for beta in (1.0, 2.0):
        run = write_estimate(write_unevaluated(**with_beta(beta)), 7, step=10)
        write_estimate(run, 10 * beta, supported=beta == 1)
    curves = offbench.plot_curves(offbench.learning_curves(metric="estimate"))
    sensitivity = offbench.plot_sensitivity(offbench.report(), "beta")
    for axes, ringed in ((curves, [30, 20]), (sensitivity, [2, 20])):
        assert axes.get_ylabel() == "estimated return"
        assert axes.get_title() == "data (model, discount 0.99)"
        assert axes.lines[-1].get_xydata().tolist() == [ringed]
