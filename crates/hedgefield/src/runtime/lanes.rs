//! Eight cases side by side, for the loops that run once for each policy and shock value.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x8};

pub(crate) const LANES: usize = 8;

/// A vector with one case in each lane.
pub(crate) trait Lanes<S: Simd>: SimdFloat<S, Element = f64> + Number {}
impl<S: Simd, V: SimdFloat<S, Element = f64> + Number> Lanes<S> for V {}

/// A number, or a vector of them. Each lane rounds as the plain number does.
pub(crate) trait Number: Copy {
    fn filled(self, number: f64) -> Self;
    fn lane(&self, lane: usize) -> f64;
    fn larger(self, other: Self) -> Self;
    /// `self * factor + term`, rounded once.
    fn times_plus(self, factor: f64, term: Self) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn filled(self, number: f64) -> Self {
        number
    }

    #[inline(always)]
    fn lane(&self, _: usize) -> f64 {
        *self
    }

    /// One instruction, where `f64::max` takes several.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[inline(always)]
    fn times_plus(self, factor: f64, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

macro_rules! numbers {
    ($($vector:ident),*) => {$(
        impl<S: Simd> Number for $vector<S> {
            #[inline(always)]
            fn filled(self, number: f64) -> Self {
                Self::splat(self.simd, number)
            }

            #[inline(always)]
            fn lane(&self, lane: usize) -> f64 {
                self[lane]
            }

            #[inline(always)]
            fn larger(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn times_plus(self, factor: f64, term: Self) -> Self {
                self.mul_add_precise(factor, term)
            }
        }
    )*};
}
numbers!(f64x2, f64x8);

/// [`LANES`] cases, and then some more.
#[derive(Clone, Copy)]
pub(crate) struct Both<A, B>(pub A, pub B);

impl<A: Number, B: Number> Number for Both<A, B> {
    #[inline(always)]
    fn filled(self, number: f64) -> Self {
        Self(self.0.filled(number), self.1.filled(number))
    }

    #[inline(always)]
    fn lane(&self, lane: usize) -> f64 {
        if lane < LANES { self.0.lane(lane) } else { self.1.lane(lane - LANES) }
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        Self(self.0.larger(other.0), self.1.larger(other.1))
    }

    #[inline(always)]
    fn times_plus(self, factor: f64, term: Self) -> Self {
        Self(self.0.times_plus(factor, term.0), self.1.times_plus(factor, term.1))
    }
}

/// The numbers from `at` on. Lanes past the end get 1, which does for a share as for an outcome.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, numbers: &[f64], at: usize) -> f64x8<S> {
    let rest = &numbers[at..];
    match rest.first_chunk() {
        Some(whole) => f64x8::load_array_ref(simd, whole),
        None => f64x8::load_array(simd, padded(rest)),
    }
}

#[cold]
fn padded(numbers: &[f64]) -> [f64; LANES] {
    std::array::from_fn(|lane| numbers.get(lane).copied().unwrap_or(1.0))
}

/// Asks the processor to fetch some memory while other work goes on.
#[inline]
pub(crate) fn prefetch<T>(items: &[T]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline]
            fn fetch(_simd: Sse2, first: *const i8, bytes: usize) {
                (0..bytes).step_by(64).for_each(|line| _mm_prefetch::<_MM_HINT_T1>(first.wrapping_add(line)));
            }
        );
        if let Some(simd) = fearless_simd::Level::baseline().as_sse2() {
            fetch(simd, items.as_ptr().cast(), size_of_val(items));
        }
    }
    let _ = items;
}

/// Runs `$work` with a mutable slice of `$length` copies of `$item`. A short one stays in registers.
macro_rules! with_scratch {
    ($scratch:ident = [$item:expr; $length:expr] => $work:expr) => {
        $crate::runtime::lanes::with_scratch!($scratch, $item, $length, $work, 1 2 3 4)
    };
    ($scratch:ident, $item:expr, $length:expr, $work:expr, $($short:literal)*) => {
        match $length {
            $($short => {
                let $scratch = &mut [$item; $short][..];
                $work
            })*
            length => {
                let $scratch = &mut vec![$item; length][..];
                $work
            }
        }
    };
}
pub(crate) use with_scratch;
