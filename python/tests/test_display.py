"""Plots and the notebook display."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import hedgefield as hf

NAME = r"<script>alert(1)</script> $\nonsense$"


@pytest.fixture(scope="module")
def model():
    return hf.template("sis", name=NAME, seeds=2, updates=20_000, radii=[0, 0.2])


@pytest.mark.filterwarnings("ignore:A constant policy does better")
def test_a_users_text_stays_text(model):
    solution = model.solve()
    for shown in [model, solution, solution.policy.decide([0.5, 0.5]), model.learn(), model.run()]:
        assert "<script>" not in shown._repr_html_()
        assert "&lt;script&gt;" in shown._repr_html_()


def test_plots_show_the_results(model):
    policy, study, learning = model.solve().policy, model.run(), model.learn()
    simulation, forest = policy.simulate(20, start=[0.9, 0.1]), hf.template("forest").solve()
    for ax, expected in [
        (study.plot(), study.radii[0]["profile"]),
        (learning.plot(), np.median(learning.curves.errors, axis=0)),
        (simulation.plot("I"), simulation.to_frame().query("series == 'share.I'")["q50"]),
        (forest.policy.plot(), forest.values),
    ]:
        ax.figure.canvas.draw()
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), expected)
    free, distance = (line.get_ydata() for line in policy.plot("I").lines)
    np.testing.assert_allclose(free + distance, 1)
    plt.close("all")
