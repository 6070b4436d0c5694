"""`tune` and `frontier`, here and on executors."""

import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest

import hedgefield

# Cover costs 0.4, and going bare (step + 0.5) / 10 on average, so cover pays from step 4.
COVER = hedgefield.Model(
    states=["a", "b"],
    horizon=8,
    start={"a": 1},
    cost="0.4 * cover + loss",
    outcomes={"loss": "shock * (1 - cover) * (step + 0.5) / 5"},
    parameters={"first": 1},
    shock={"values": [0, 1], "law": [0.5, 0.5]},
    levers={"cover": {"levels": [0, 1]}},
    rules={"late": {"cover": "if(step >= first, 1, 0)"}},
)
OVER = {"first": range(9)}


class Failing(ThreadPoolExecutor):
    """Loses its workers after so many tasks."""

    def __init__(self, tasks):
        super().__init__(1)
        self.left = tasks

    def submit(self, *arguments):
        self.left -= 1
        return super().submit(*arguments) if self.left >= 0 else super().submit(lambda: 1 / 0)


def test_tuning_gives_the_best_threshold_and_its_model():
    tuning = COVER.tune(over=OVER, effort=0.3)
    assert tuning.parameters == {"first": 4}
    assert tuning.value == pytest.approx(2.4, abs=4 * tuning.standard_error)
    assert tuning.loss == pytest.approx(0, abs=1e-9)
    assert tuning.model.to_dict()["parameters"] == {"first": 4}
    assert len(tuning.to_frame()) == tuning.trials and tuning.files == []
    assert str(pickle.loads(pickle.dumps(tuning))) == str(tuning)
    assert COVER.tune("late", OVER, radius=0.4, plan=False, effort=0.3).parameters == {"first": 2}


def test_a_frontier_has_the_corners_of_the_staircase():
    frontier = COVER.frontier("cover", "loss", points=20, paths=4000)
    covers = [point.x for point in frontier.points]
    assert covers == list(range(9))
    assert [point.y for point in frontier.points] == pytest.approx(
        [(8 - cover) ** 2 / 20 for cover in covers], abs=0.06
    )
    assert frontier.policy(3).levers([1, 0], step=6)["cover"] == 1
    assert frontier.policy(3).levers([1, 0], step=5)["cover"] == 0
    assert list(frontier.to_frame().policy[-2:]) == ["the model's plan", "late"]
    assert frontier.contents["frontier.svg"].startswith(b"<svg")
    assert len(frontier.plot().lines) == 3


@pytest.mark.parametrize(
    "search",
    [
        lambda **how: COVER.tune(over=OVER, effort=0.1, **how),
        lambda **how: COVER.frontier("cover", "loss", points=4, **how),
    ],
)
def test_a_search_resumes_and_is_the_same_on_other_processes(search, tmp_path):
    with Failing(3) as executor, pytest.raises(ZeroDivisionError):
        search(executor=executor, out=tmp_path, tasks=3)
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        resumed = search(executor=executor, out=tmp_path)
    assert 0 < resumed.resumed_units < resumed.units
    assert resumed.contents == search().contents
    assert not (tmp_path / "units").exists()


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({}, "any of first"),
        ({"over": {"first": 3}}, "range"),
        ({"over": {"first": "0:3"}}, "range"),
        ({"over": OVER, "effort": float("nan")}, "effort"),
        ({"over": OVER, "seed": -1}, "seed"),
        ({"over": OVER, "tasks": 0}, "tasks"),
    ],
)
def test_a_bad_request_is_refused(keywords, complaint):
    with pytest.raises(hedgefield.ModelError, match=complaint):
        COVER.tune(**keywords)
