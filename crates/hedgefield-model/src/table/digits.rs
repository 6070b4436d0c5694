//! Small whole numbers, read in one word: a loop over their digits would mispredict each one's length.

use std::ops::Range;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// A cell of one to eight digits with no zero in front, unless it lies within eight bytes of the text's end.
#[inline(always)]
pub(super) fn whole(text: &[u8], cell: &Range<usize>) -> Option<u32> {
    let count = Some(cell.end - cell.start).filter(|count| (1..=8).contains(count))?;
    // Each digit becomes its value, with the first one lowest.
    let word = u64::from_le_bytes(*text.get(cell.start..)?.first_chunk()?) ^ (EACH_BYTE * u64::from(b'0'));
    let (padded, word) = ((word & 0xff == 0) & (count > 1), word << (64 - 8 * count));
    let above_nine = (word.wrapping_add(EACH_BYTE * 0x76) | word) & (EACH_BYTE * 0x80) != 0;
    let pairs = (word.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    (!padded && !above_nine).then_some((fours.wrapping_mul(1 + (10_000 << 32)) >> 32) as u32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_plain_digits_are_read_and_as_the_standard_library_has_them(
            digits in prop::collection::vec(prop::char::range('0', '9'), 0..10),
            odd in prop::sample::select(&["", "", "", "", ".", "-", "+", "/", ":", " ", "ÿ"][..]),
            at in 0..10_usize,
        ) {
            let mut cell = String::from_iter(digits);
            cell.insert_str(at.min(cell.len()), odd);
            let plain = cell.parse::<u32>().ok().filter(|number| number.to_string() == cell && cell.len() <= 8);
            prop_assert_eq!(super::whole(format!("7{cell}12345678").as_bytes(), &(1..1 + cell.len())), plain);
        }
    }
}
