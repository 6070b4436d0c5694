//! Drawing from a law by inversion, for the simulator and the learners.

/// The entry of a law at which its sum passes a `level` from 0 to 1, and how far into that entry the level lies.
#[inline]
pub(crate) fn invert(law: impl IntoIterator<Item = f64>, mut level: f64) -> (usize, f64) {
    let mut found = (0, level);
    for (index, mass) in law.into_iter().enumerate() {
        found = std::hint::select_unpredictable((level >= 0.0) & (mass > 0.0), (index, level), found);
        level -= mass;
    }
    found
}
