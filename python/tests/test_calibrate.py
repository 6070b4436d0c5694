import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

import hedgefield


@pytest.fixture
def series():
    rates = np.exp(0.2 * np.random.default_rng(0).standard_normal(800)).round(3)
    return pd.Series(rates, pd.date_range("2020-01-01", periods=800, name="date"), name="rate")


def test_a_series_an_array_and_a_file_agree(series, command):
    series.iloc[[4, 300]] = np.nan
    series[::-1].to_csv("rates.csv")
    expected = command("calibrate", "rates.csv", "--every", "week", "--relative")
    for data in ("rates.csv", series[::-1], series.astype("Float64")):
        assert hedgefield.calibrate(data, every="week", relative=True).fields["toml"] == expected["toml"]
    assert (
        hedgefield.calibrate(series.resample("W").last().to_numpy(), relative=True).radius
        == expected["radius"]
    )


def test_the_quantisation_error_is_the_distance_to_the_window(series):
    fit = hedgefield.calibrate(series, window=40)
    assert fit.quantisation_error == pytest.approx(
        wasserstein_distance(fit.values, series[-40:], fit.law), rel=1e-3
    )


def test_a_fit_goes_into_a_model(series):
    fit, model = hedgefield.calibrate(series), hedgefield.template("sis", study=None)
    series.to_csv("rates.csv")
    by_file = model.replace(shock={"data": "rates.csv"}, radius=None)
    assert model.replace(shock=fit.shock, radius=fit.radius).solve().value == by_file.solve().value


def test_bad_data_is_refused(series):
    for data, message in [
        (series[:50], "too short"),
        (series.to_frame(), "one series"),
        ([np.inf] * 99, "finite"),
    ]:
        with pytest.raises(hedgefield.ModelError, match=message):
            hedgefield.calibrate(data)
