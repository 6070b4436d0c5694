//! The deviation and the autocorrelation of every beginning of a series, each in constant time.

/// Running sums of the series, of its squares and of its neighbours' products.
pub(super) struct Moments<'a> {
    series: &'a [f64],
    sums: Vec<[f64; 3]>,
}

impl<'a> Moments<'a> {
    pub fn new(series: &'a [f64]) -> Self {
        // Every beginning holds the first entry, so measuring from it costs few digits at any level.
        let (mut sums, mut above) = ([0.0; 3], 0.0);
        let add = |entry: &f64| {
            let entry = entry - series[0];
            (sums, above) = ([sums[0] + entry, sums[1] + entry * entry, sums[2] + entry * above], entry);
            sums
        };
        Self { series, sums: series.iter().map(add).collect() }
    }

    /// Of the first `count` entries.
    pub fn deviation(&self, count: usize) -> f64 {
        (self.scatter(count) / count as f64).sqrt()
    }

    /// The correlation of each of the first `count` entries with the next.
    pub fn autocorrelation(&self, count: usize) -> f64 {
        let ([sum, _, products], scatter) = (self.sums[count - 1], self.scatter(count));
        let (mean, last) = (sum / count as f64, self.series[count - 1] - self.series[0]);
        if scatter > 0.0 { (products - mean * (sum + mean - last)) / scatter } else { 0.0 }
    }

    /// The sum of the squared distances from the mean.
    fn scatter(&self, count: usize) -> f64 {
        let [sum, squares, _] = self.sums[count - 1];
        (squares - sum * sum / count as f64).max(0.0)
    }
}
