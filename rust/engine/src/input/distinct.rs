//! Numbering the distinct values of a column by hashing.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use crate::runtime::bands::{BAND, pieces};
use crate::runtime::memory::{self, require_room};
use crate::runtime::parallel::{self, Threads};

pub struct Distinct<K> {
    /// In sorted order, each with the row in which it first appears.
    pub values: Vec<(K, usize)>,
    /// Each row's index into `values`.
    pub codes: Vec<u32>,
}

/// Bytes that hash and compare sixteen at a time, without the calls that slices make.
#[derive(Clone, Copy, PartialOrd, Ord)]
pub struct Bytes<'a>(pub &'a [u8]);

impl Bytes<'_> {
    /// A handle that is unique among items of this length: the bytes of a short item, or the
    /// characters of a NumPy string of up to sixteen, if each fits in one of its four bytes.
    #[inline(always)]
    pub fn squeezed(self) -> Option<u128> {
        let (bytes, len) = (self.0, self.0.len());
        let word = |start: usize| {
            bytes[start.min(len - 8)..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word))
        };
        let [low, high] = match len {
            ..8 => [bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0],
            8..=16 => [word(0), word(8)],
            17..=64 => {
                let words: [u64; 8] = std::array::from_fn(|index| word(8 * index));
                (words.iter().fold(0, |all, word| all | word) & 0xFFFF_FF00_FFFF_FF00 == 0)
                    .then_some(())?;
                let pack = |half: usize| {
                    (0..4).fold(0, |packed, index| packed | words[4 * half + index] << (8 * index))
                };
                [pack(0), pack(1)]
            }
            _ => return None,
        };
        Some(u128::from(high) << 64 | u128::from(low))
    }
}

impl Hash for Bytes<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self.0.last_chunk() {
            Some(last) => {
                self.0
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|&word| hasher.write_u128(u128::from_ne_bytes(word)));
                hasher.write_u128(u128::from_ne_bytes(*last));
            }
            None => hasher.write(self.0),
        }
    }
}

impl PartialEq for Bytes<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (self.0, other.0);
        a.len() == b.len()
            && match a.len() {
                16.. => {
                    a.as_chunks::<16>().0.iter().zip(b.as_chunks().0).all(|(a, b)| a == b)
                        && a.last_chunk::<16>() == b.last_chunk()
                }
                8.. => {
                    a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
                }
                _ => a == b,
            }
    }
}

impl Eq for Bytes<'_> {}

/// Numbers a column that is stored in chunks of the given lengths. The functions take a chunk and
/// a row in it. Rows of one chunk that share a `handle` must share a `key`, which then is not read.
pub fn number_distinct<K: Copy + Hash + Ord + Send, const N: usize>(
    chunks: &[usize],
    threads: Threads,
    handle: impl Fn(usize, usize) -> Option<[u128; N]> + Sync,
    key: impl Fn(usize, usize) -> K + Sync,
) -> Distinct<K> {
    let mut codes = memory::zeros(chunks.iter().sum());
    let values = threads.run(codes.len() >= BAND / 4, || {
        let band_rows = codes.len().div_ceil(4).clamp(BAND / 8, BAND);
        let (mut rest, mut offset, mut bands) = (codes.as_mut_slice(), 0, Vec::new());
        for (chunk, &len) in chunks.iter().enumerate() {
            for rows in pieces(0..len, band_rows) {
                bands.push((
                    chunk,
                    offset,
                    rest.split_off_mut(..rows.len()).unwrap_or_default(),
                    rows,
                ));
            }
            offset += len;
        }
        let bands = parallel::map(true, bands, |(chunk, offset, codes, rows)| {
            let mut numbering = Numbering::new();
            let mut recent = [None; 1 << RECENT_BITS];
            for (code, row) in codes.iter_mut().zip(rows) {
                let mut number = || numbering.number(key(chunk, row), offset + row);
                *code = match handle(chunk, row).map(|handle| (handle, &mut recent[slot(handle)])) {
                    Some((handle, &mut Some((held, code)))) if are_equal(held, handle) => code,
                    Some((handle, slot)) => slot.insert((handle, number())).1,
                    None => number(),
                };
            }
            (numbering.values, codes)
        });

        // Each band numbered its values alone. Numbering those lists joins them.
        let mut all = Numbering::new();
        let mut joined = Vec::new();
        for &(key, row) in bands.iter().flat_map(|(values, _)| values) {
            memory::push(&mut joined, all.number(key, row));
        }
        require_room(all.values.len() * (12 + size_of::<(K, usize)>()));
        // In sorted order, two columns of the same labels come out numbered alike.
        let (mut order, mut places): (Vec<usize>, _) =
            ((0..all.values.len()).collect(), vec![0; all.values.len()]);
        order.sort_unstable_by_key(|&code| all.values[code].0);
        order.iter().zip(0..).for_each(|(&code, place)| places[code] = place);
        joined.iter_mut().for_each(|code| *code = places[*code as usize]);
        let mut rest = joined.as_slice();
        let bands = bands
            .into_iter()
            .map(|(values, codes)| (rest.split_off(..values.len()).unwrap_or_default(), codes));
        parallel::map(true, bands, |(joined, codes)| {
            codes.iter_mut().for_each(|code| *code = joined[*code as usize])
        });
        order.into_iter().map(|code| all.values[code]).collect()
    });
    Distinct { values, codes }
}

const RECENT_BITS: u32 = 9;

/// Unlike `==` on arrays, this stays in registers.
#[inline(always)]
fn are_equal<const N: usize>(a: [u128; N], b: [u128; N]) -> bool {
    (0..N).fold(0, |difference, part| difference | (a[part] ^ b[part])) == 0
}

#[inline(always)]
fn slot<const N: usize>(handle: [u128; N]) -> usize {
    let handle = handle.into_iter().fold(0u128, |all, part| all.rotate_left(17) ^ part);
    let folded = handle as u64 ^ ((handle >> 64) as u64).rotate_left(29);
    (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - RECENT_BITS)) as usize
}

struct Numbering<K> {
    known: HashMap<K, u32>,
    values: Vec<(K, usize)>,
}

impl<K: Copy + Hash + Eq> Numbering<K> {
    fn new() -> Self {
        // A roomy table has few collisions.
        Self {
            known: HashMap::with_capacity_and_hasher(256, Default::default()),
            values: Vec::new(),
        }
    }

    #[inline(always)]
    fn number(&mut self, key: K, row: usize) -> u32 {
        self.known.get(&key).copied().unwrap_or_else(|| {
            memory::grow(2 * size_of_val(&self.values[..]), || self.known.try_reserve(1));
            self.known.insert(key, self.values.len() as u32);
            memory::push(&mut self.values, (key, row));
            self.values.len() as u32 - 1
        })
    }
}
