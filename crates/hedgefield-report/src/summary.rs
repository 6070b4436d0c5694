//! What tables and figures say about a sample of runs.

/// The mean, spread and quantiles of a sample.
#[derive(Clone, Debug)]
pub struct Summary(Vec<f64>);

impl Summary {
    /// Summarises a sample, unless it is empty.
    pub fn of(sample: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<f64> = sample.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        (!sorted.is_empty()).then_some(Self(sorted))
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// The sample standard deviation, which a single run does not have.
    pub fn deviation(&self) -> Option<f64> {
        let mean = self.mean();
        let length = self.0.iter().fold(0.0, |length: f64, value| length.hypot(value - mean));
        (self.0.len() > 1).then(|| length / ((self.0.len() - 1) as f64).sqrt())
    }

    /// The standard error of the mean.
    pub fn standard_error(&self) -> Option<f64> {
        self.deviation().map(|deviation| deviation / (self.0.len() as f64).sqrt())
    }

    /// The quantile at `level`, from 0 to 1, interpolated linearly between the sorted values.
    pub fn quantile(&self, level: f64) -> f64 {
        let place = level.clamp(0.0, 1.0) * (self.0.len() - 1) as f64;
        let (below, above) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        below + place.fract() * (above - below)
    }
}
