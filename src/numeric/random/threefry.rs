//! Threefry-4x32 (Salmon et al. 2011): a keyed, random-looking function from four words to four.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

const KEY_PARITY: u32 = 0x1BD1_1BDA;
const ROTATIONS: [[[u32; 2]; 4]; 2] =
    [[[10, 26], [11, 21], [13, 27], [23, 5]], [[6, 20], [17, 11], [25, 10], [18, 20]]];

#[derive(Clone, Copy, Debug)]
pub struct Key([u32; 5]);

impl Key {
    pub fn new([a, b, c, d]: [u32; 4]) -> Self {
        Self([a, b, c, d, a ^ b ^ c ^ d ^ KEY_PARITY])
    }

    /// Twelve rounds on sixteen counters.
    #[inline(always)]
    pub fn encrypt<S: Simd>(&self, x: [u32x16<S>; 4]) -> [u32x16<S>; 4] {
        self.encrypt_each([x])[0]
    }

    /// Each round waits for the one before, so several sets take little longer than one.
    #[inline(always)]
    pub fn encrypt_each<S: Simd, const N: usize>(
        &self,
        mut sets: [[u32x16<S>; 4]; N],
    ) -> [[u32x16<S>; 4]; N] {
        for x in &mut sets {
            self.inject(x, 0);
        }
        self.four_rounds(&mut sets, 0);
        self.four_rounds(&mut sets, 1);
        self.four_rounds(&mut sets, 2);
        sets
    }

    #[inline(always)]
    fn four_rounds<S: Simd, const N: usize>(&self, sets: &mut [[u32x16<S>; 4]; N], done: usize) {
        let [first, second, third, fourth] = ROTATIONS[done % 2];
        for x in &mut *sets {
            *x = round(round(*x, first), second);
        }
        for x in sets {
            *x = round(round(*x, third), fourth);
            self.inject(x, done + 1);
        }
    }

    #[inline(always)]
    fn inject<S: Simd>(&self, x: &mut [u32x16<S>; 4], nth: usize) {
        x[0] += self.0[nth % 5];
        x[1] += self.0[(nth + 1) % 5];
        x[2] += self.0[(nth + 2) % 5];
        x[3] += self.0[(nth + 3) % 5].wrapping_add(nth as u32);
    }
}

/// Mixes the words in pairs, then swaps the second and the fourth.
#[inline(always)]
fn round<S: Simd>([a, b, c, d]: [u32x16<S>; 4], [left, right]: [u32; 2]) -> [u32x16<S>; 4] {
    let (a, c) = (a + b, c + d);
    [a, rotate(d, right) ^ c, c, rotate(b, left) ^ a]
}

#[inline(always)]
fn rotate<S: Simd>(x: u32x16<S>, by: u32) -> u32x16<S> {
    (x << by) | (x >> (32 - by))
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::numeric::simd::level;
    use crate::numeric::simd::testing::same_at_every_width;

    /// The published answers are for 13 and 20 rounds, so the test carries on from our twelve.
    #[test]
    fn matches_the_random123_known_answers() {
        let digits_of_pi = (
            [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
            [0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89],
            [0x59cd1dbb, 0xb8879579, 0x86b5d00c, 0xac8b6d84],
        );
        let zeros = ([0; 4], [0; 4], [0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8]);
        let ones = ([!0; 4], [!0; 4], [0x2a881696, 0x57012287, 0xf6c7446e, 0xa16a6732]);
        for (counter, key, expected) in [digits_of_pi, zeros, ones] {
            let key = Key::new(key);
            let got = same_at_every_width(|| {
                dispatch!(level(), simd => {
                    let mut x = key.encrypt(counter.map(|word| u32x16::splat(simd, word)));
                    key.four_rounds(std::array::from_mut(&mut x), 3);
                    key.four_rounds(std::array::from_mut(&mut x), 4);
                    x.map(|words| words[15])
                })
            });
            assert_eq!(got, expected);
        }
    }
}
