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
        (series.to_frame().to_numpy(), "one series"),
        ([np.inf] * 99, "finite"),
    ]:
        with pytest.raises(hedgefield.ModelError, match=message):
            hedgefield.calibrate(data)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=120).strftime("%d/%m/%Y"),
        pd.date_range("1960-01-01", periods=120, freq="MS").strftime("%b-%y"),
        pd.date_range("2023-10-27", periods=120, freq="30min", tz="Europe/Berlin") + pd.Timedelta("1D"),
        pd.Index(pd.date_range("2020-01-01", periods=120).date),
        pd.Index(range(1900, 2020)),
        pd.period_range("2000", periods=120, freq="Q-MAR"),
        pd.period_range("2020-01-06", periods=120, freq="W"),
        pd.timedelta_range(0, periods=120, freq="h"),
        pd.MultiIndex.from_product([range(2010, 2020), range(1, 13)]),
        pd.MultiIndex.from_product([range(2010, 2020), range(1, 13)], names=["year", "month"]).swaplevel(),
        pd.MultiIndex.from_product([range(2010, 2020), range(1, 13)]).swaplevel(),
        pd.MultiIndex.from_product([range(2010, 2020), range(1, 13)], names=["date", "date"]),
        pd.MultiIndex.from_product([range(2010, 2020), range(1, 13)], names=["sold", "sold"]).swaplevel(),
        pd.MultiIndex.from_product([["North"], pd.date_range("2020-01-01", periods=120)]),
    ],
)
def test_a_series_is_ordered_by_any_index_that_tells_the_time(series, index):
    series = series[:120].set_axis(index)
    expected = hedgefield.calibrate(series.to_numpy())
    for data in (series[::-1], series.sort_index(), series.sample(frac=1, random_state=0)):
        fit = hedgefield.calibrate(data)
        assert (fit.shock, fit.autocorrelation) == (expected.shock, expected.autocorrelation)


def test_an_index_in_doubt_is_refused_with_a_hint_that_works(series):
    expected = hedgefield.calibrate(series[:120].to_numpy()).shock
    months = series[:120].set_axis(pd.date_range("2000-01-01", periods=120, freq="MS").strftime("%m/%d/%Y"))
    regions = pd.concat({"North": series[:120], "South": 2 * series[:120]}, names=["region"])
    for data, hint, keywords in [
        (months[::-1], 'date_order="month-first"', {"date_order": "month-first"}),
        (regions, 'where={"region": "North"}', {"where": {"region": "North"}}),
        (np.append(series[:120], -999), 'missing=["-999"]', {"missing": ["-999"]}),
    ]:
        with pytest.raises(hedgefield.ModelError) as refusal:
            hedgefield.calibrate(data)
        assert hint in str(refusal.value)
        assert hedgefield.calibrate(data, **keywords).shock == expected


def test_a_range_and_a_relative_law(series):
    fit = hedgefield.calibrate(series, from_=pd.Timestamp("2020-03-01"), until=2020, relative=True)
    assert fit.shock == hedgefield.calibrate(series["2020-03":"2020"].to_numpy(), relative=True).shock
    assert [fit.mean, fit.law @ fit.values] == pytest.approx([1, 1], abs=1e-6)
