//! A run's own random numbers: one at a time along a path, and many at once for a pass.

use fearless_simd::{Simd, SimdBase, u32x16};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// How many numbers are made at once.
pub(super) const BLOCK: usize = 16;

/// Wang Yi's wyrand: one word of state and one multiplication, which matters at a few nanoseconds an update.
#[derive(Clone)]
pub(crate) struct Random(u64);

impl Random {
    /// Seeds are scattered over the cycle, so that their streams do not meet.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed).next_u64())
    }

    #[inline(always)]
    pub fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        (product >> 64) as u64 ^ product as u64
    }
}

/// One of `count` things, and the random bits left over.
#[inline(always)]
pub(crate) fn pick(bits: u64, count: usize) -> (usize, u64) {
    let product = u128::from(bits) * count as u128;
    ((product >> 64) as usize, product as u64)
}

/// Whether something with this chance happens, by the low half of `bits`.
#[inline(always)]
pub(crate) fn happens(bits: u64, chance: f64) -> bool {
    f64::from(bits as u32) < chance * 2f64.powi(32)
}

/// Blackman and Vigna's xoshiro128++, in each of `BLOCK` lanes.
pub(super) struct Streams([[u32; BLOCK]; 4]);

impl Streams {
    pub fn new(seed: u64) -> Self {
        let mut seeder = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self([(); 4].map(|()| std::array::from_fn(|_| seeder.next_u32())))
    }

    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, blocks: &mut [[u32; BLOCK]]) {
        let [a, b, c, d] = &mut self.0;
        let (mut w, mut x) = (u32x16::load_array_ref(simd, a), u32x16::load_array_ref(simd, b));
        let (mut y, mut z) = (u32x16::load_array_ref(simd, c), u32x16::load_array_ref(simd, d));
        for block in blocks {
            *block = *(rotate(w + z, 7) + w);
            let shifted = x << 9;
            (y, z) = (y ^ w, z ^ x);
            (w, x) = (w ^ z, x ^ y);
            (y, z) = (y ^ shifted, rotate(z, 11));
        }
        (*a, *b, *c, *d) = (*w, *x, *y, *z);
    }
}

#[inline(always)]
fn rotate<S: Simd>(words: u32x16<S>, left: u32) -> u32x16<S> {
    (words << left) | (words >> (32 - left))
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand_xoshiro::Xoshiro128PlusPlus;

    use super::*;

    #[test]
    fn each_lane_is_the_published_generator() {
        let (mut streams, mut blocks) = (Streams::new(7), [[0; BLOCK]; 9]);
        let first = streams.0;
        blocks.chunks_mut(4).for_each(|blocks| dispatch!(Level::new(), simd => streams.fill(simd, blocks)));
        for lane in 0..BLOCK {
            let seed = first.map(|words| words[lane].to_le_bytes()).concat();
            let mut published = Xoshiro128PlusPlus::from_seed(seed.try_into().unwrap());
            assert_eq!(blocks.map(|block| block[lane]), [(); 9].map(|()| published.next_u32()));
        }
    }
}
