//! A population as people give it: in shares, or in head counts.

/// By how much head counts that are not whole may miss the population, as a share of it.
const ROUNDING: f64 = 1e-6;

/// Divides head counts by their total, and leaves any other numbers as they are, to be checked as shares.
/// Head counts are whole, or else sum to the model's `population`.
/// `written` gives a state's number as it was typed. An error has the key `start`.
pub fn to_shares<'a>(
    numbers: &mut [f64],
    population: Option<f64>,
    written: impl Fn(usize) -> &'a str,
) -> hedgefield::Result<()> {
    let sum: f64 = numbers.iter().sum();
    if population.is_some_and(|heads| (sum / heads - 1.0).abs() <= ROUNDING) {
        numbers.iter_mut().for_each(|heads| *heads /= sum);
        return Ok(());
    } else if !(sum > 1.0
        && sum.is_finite()
        && numbers.iter().all(|&number| number >= 0.0 && number.fract() == 0.0))
    {
        return Ok(());
    }
    // 1.0 beside 1.0 is more likely a slip in shares, and 2.000 is two thousand in much of the world.
    let like_shares = numbers.iter().all(|&number| number <= 1.0);
    let doubtful = |text: &&str| text.ends_with(".000") || like_shares && text.contains('.');
    if let Some(text) = (0..numbers.len()).filter(|&state| numbers[state] > 0.0).map(written).find(doubtful) {
        let problem = format!("the numbers sum to {sum}, not 1, and `{text}` is not clearly a head count");
        return Err(hedgefield::Error::invalid(
            "start",
            problem,
            "give shares that sum to 1, or head counts with no point",
        ));
    }
    numbers.iter_mut().for_each(|heads| *heads /= sum);
    Ok(())
}
