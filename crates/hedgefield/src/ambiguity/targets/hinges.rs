//! The sampled target for two or three shock values, in closed form.
//!
//! Let x and y be the first and the last outcome, less the second. Where one corner of the ball is the
//! worst, the target is linear in them, and the pieces join up. So on either side of y = 0 it is
//!
//! ```text
//! second outcome + a x + b y + Σ bend max(x, place y)
//! ```
//!
//! with one hinge for each change of corner. That takes fewer operations than finding the worst corner,
//! and makes a run 4 times as fast as solving each update's dual.

use fearless_simd::{Select, Simd};

use crate::ambiguity::{Ball, Corner};
use crate::runtime::lanes::Lanes;

/// The places of so many hinges stay in registers. Few balls have more.
const USUAL: usize = 3;

/// Hinges and bends this close differ by rounding alone.
const ROUNDING: f64 = 1e-13;

/// Something for y above 0, and for y below.
type Sides<T> = [T; 2];

/// One ball's form on one side. Each array has a number for each shock value.
struct HalfPlane {
    a: [f64; 3],
    b: [f64; 3],
    /// Each hinge's place and bends.
    hinges: Vec<(f64, [f64; 3])>,
}

impl HalfPlane {
    fn new(corners: &[Corner], law: &[f64], sign: f64) -> Self {
        let chain = winners(corners, sign);
        // b is taken where x = 0. A hinge far from there is ill placed by rounding, but y is tiny beyond it.
        let lower = |best: usize, other: usize| sign * chain[other].score[1] < sign * chain[best].score[1];
        let central = (0..chain.len()).fold(0, |best, other| if lower(best, other) { other } else { best });
        let (a, mut b) = (chain[0].targets.map(|[a, _]| a), chain[central].targets.map(|[_, b]| b));
        let mut hinges = Vec::new();
        for (index, ends) in chain.windows(2).enumerate() {
            let jump =
                |shock: usize, axis: usize| ends[1].targets[shock][axis] - ends[0].targets[shock][axis];
            // The sharpest bend shows best where the two pieces meet. A value with no mass is never drawn.
            let drawn = (0..law.len()).filter(|&shock| law[shock] > 0.0);
            let sharpest = drawn.max_by(|&one, &other| jump(one, 0).abs().total_cmp(&jump(other, 0).abs()));
            if let Some(shock) = sharpest.filter(|&shock| jump(shock, 0).abs() > ROUNDING) {
                let (place, bends) =
                    (-jump(shock, 1) / jump(shock, 0), [0, 1, 2].map(|shock| jump(shock, 0)));
                if index >= central {
                    b.iter_mut().zip(bends).for_each(|(b, bend)| *b -= bend * place);
                }
                hinges.push((place, bends));
            }
        }
        Self { a, b, hinges }
    }
}

/// The corners that are worst in turn, as x rises with y at `sign`: the lower envelope of their scores.
fn winners(corners: &[Corner], sign: f64) -> Vec<&Corner> {
    let line = |corner: &Corner| (corner.score[0], sign * corner.score[1]);
    let mut sorted: Vec<&Corner> = corners.iter().collect();
    sorted.sort_by(|one, other| other.score[0].total_cmp(&one.score[0]));
    let mut chain: Vec<&Corner> = Vec::new();
    for parallel in sorted.chunk_by(|one, other| one.score[0] - other.score[0] < ROUNDING) {
        let lower = |one: &&&Corner, other: &&&Corner| line(one).1.total_cmp(&line(other).1);
        let corner = *parallel.iter().min_by(lower).expect("a chunk is not empty");
        let overtakes = |earlier: &Corner, later: &Corner| {
            (line(later).1 - line(earlier).1) / (line(earlier).0 - line(later).0)
        };
        while matches!(chain[..], [.., before, last] if overtakes(last, corner) <= overtakes(before, last)) {
            chain.pop();
        }
        chain.push(corner);
    }
    chain
}

/// The form of one ball in each lane.
pub(crate) struct Hinges<V> {
    count: usize,
    places: [Sides<V>; USUAL],
    forms: [Form<V>; 3],
    rare: Vec<RareHinge<V>>,
}

/// A hinge beyond the usual ones: its place, and a bend for each shock value.
type RareHinge<V> = (Sides<V>, [Sides<V>; 3]);

/// What belongs to one shock value.
struct Form<V> {
    /// The two sides agree on it, since they meet at y = 0.
    a: V,
    b: Sides<V>,
    bends: [Sides<V>; USUAL],
}

impl<V: Copy> Hinges<V> {
    /// Unless some ball does not list its corners.
    pub fn new<S: Simd>(simd: S, balls: &[&Ball]) -> Option<Self>
    where
        V: Lanes<S>,
    {
        let sides = |ball: &&Ball| {
            ball.corners().map(|corners| [1.0, -1.0].map(|sign| HalfPlane::new(corners, ball.law(), sign)))
        };
        let lanes: Vec<Sides<HalfPlane>> = balls.iter().map(sides).collect::<Option<_>>()?;
        let count = lanes.iter().flatten().map(|side| side.hinges.len()).max()?;
        // A lane with fewer hinges has some that do not bend.
        let gather = |number: &dyn Fn(&HalfPlane) -> Option<f64>| {
            let of = |lane: usize, side: usize| lanes.get(lane).and_then(|sides| number(&sides[side]));
            [0, 1].map(|side| V::from_fn(simd, |lane| of(lane, side).unwrap_or(0.0)))
        };
        let place = |hinge: usize| gather(&|side| Some(side.hinges.get(hinge)?.0));
        let bend = |hinge: usize, shock: usize| gather(&|side| Some(side.hinges.get(hinge)?.1[shock]));
        let form = |shock: usize| Form {
            a: gather(&|side| Some(side.a[shock]))[0],
            b: gather(&|side| Some(side.b[shock])),
            bends: std::array::from_fn(|hinge| bend(hinge, shock)),
        };
        let rare = (USUAL..count).map(|hinge| (place(hinge), [0, 1, 2].map(|shock| bend(hinge, shock))));
        Some(Self {
            count,
            places: std::array::from_fn(place),
            forms: [0, 1, 2].map(form),
            rare: rare.collect(),
        })
    }

    #[inline(always)]
    pub fn view(&self) -> HingesView<'_, V> {
        HingesView { count: self.count, places: self.places, forms: &self.forms, rare: &self.rare }
    }
}

/// [`Hinges`] as a local value, which a loop keeps in registers.
#[derive(Clone, Copy)]
pub(crate) struct HingesView<'a, V> {
    count: usize,
    places: [Sides<V>; USUAL],
    forms: &'a [Form<V>; 3],
    rare: &'a [RareHinge<V>],
}

impl<V: Copy> HingesView<'_, V> {
    /// The target when `shock` is drawn, from the first, second and last outcomes.
    #[inline(always)]
    pub fn target<S: Simd>(&self, shock: usize, [first, second, last]: [V; 3]) -> V
    where
        V: Lanes<S>,
    {
        let (x, y, form) = (first - second, last - second, &self.forms[shock]);
        let above = last.simd_gt(second);
        let mut sum =
            above.select(form.b[0], form.b[1]).mul_add_precise(y, form.a.mul_add_precise(x, second));
        sum = hinge(above, [x, y], self.places[0], form.bends[0], sum);
        if self.count > 1 {
            sum = hinge(above, [x, y], self.places[1], form.bends[1], sum);
            if self.count > 2 {
                sum = hinge(above, [x, y], self.places[2], form.bends[2], sum);
                for (place, bends) in self.rare {
                    sum = hinge(above, [x, y], *place, bends[shock], sum);
                }
            }
        }
        sum
    }
}

#[inline(always)]
fn hinge<S: Simd, V: Lanes<S>>(above: V::Mask, [x, y]: [V; 2], place: Sides<V>, bend: Sides<V>, sum: V) -> V {
    above.select(bend[0], bend[1]).mul_add_precise(x.max(above.select(place[0], place[1]) * y), sum)
}
