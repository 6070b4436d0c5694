//! NumPy's .npz: a zip file of arrays, here uncompressed, little-endian and in C order.
//!
//! No entry is larger than the file, so a wrong size in a header never leads to a large allocation.

use std::io::{self, BufReader, Read, Write};

use bytemuck::Pod;
use crc32fast::Hasher;
use positioned_io::{ReadAt, Size, SizeCursor};
use rayon::prelude::*;
use zip::result::ZipError;
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter};

use super::Fault;

/// What opens an array, with version 1.0 of its format. Two bytes follow, for the length of its header.
const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

/// How many bytes are moved at a time, so that they are still in the cache for their checksum.
const BLOCK: usize = 1 << 18;

/// A `File`, or bytes in memory: whatever several threads can read at once.
pub trait Input: ReadAt + Size + Sync {}

impl<T: ReadAt + Size + Sync> Input for T {}

/// A type of array entry.
pub(super) trait Element: Pod + Send {
    /// NumPy's name for it.
    const DTYPE: &str;
    /// From the machine's order of bytes to the file's, or back.
    fn little_endian(self) -> Self;
}

macro_rules! elements {
    ($($type:ty = $dtype:literal),*) => {$(
        impl Element for $type {
            const DTYPE: &str = $dtype;
            fn little_endian(self) -> Self {
                Self::from_ne_bytes(self.to_le_bytes())
            }
        }
    )*};
}
elements!(u8 = "|u1", u32 = "<u4", f64 = "<f8");

/// An array's header up to its shape, as NumPy spells it.
fn opening<T: Element>() -> String {
    format!("{{'descr': '{}', 'fortran_order': False, 'shape': (", T::DTYPE)
}

pub(super) struct NpzWriter<W: Write>(ZipWriter<StreamWriter<W>>);

impl<W: Write> NpzWriter<W> {
    pub fn new(out: W) -> Self {
        Self(ZipWriter::new_stream(out))
    }

    pub fn array<T: Element>(&mut self, name: &str, shape: &[usize], entries: &[T]) -> io::Result<()> {
        self.mapped(name, shape, entries, |&entry| entry)
    }

    /// An array with one axis.
    pub fn list<T: Element>(&mut self, name: &str, entries: &[T]) -> io::Result<()> {
        self.array(name, &[entries.len()], entries)
    }

    /// An array with an entry for each item.
    pub fn mapped<Item, T: Element>(
        &mut self,
        name: &str,
        shape: &[usize],
        items: &[Item],
        entry: impl Fn(&Item) -> T,
    ) -> io::Result<()> {
        // Nothing about the clock or the machine enters the file.
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(DateTime::default())
            .system(System::Unix)
            .large_file(items.len() * size_of::<T>() >= 1 << 31);
        self.0.start_file(format!("{name}.npy"), options)?;
        let sides: String = shape.iter().map(|side| format!("{side},")).collect();
        let header = format!("{}{sides}), }}", opening::<T>());
        let length = (MAGIC.len() + 3 + header.len()).next_multiple_of(64) - MAGIC.len() - 2;
        let header = format!("{header:0$}\n", length - 1);
        self.0.write_all(&[MAGIC, &(length as u16).to_le_bytes(), header.as_bytes()].concat())?;
        let mut buffer = Vec::new();
        items.chunks(BLOCK / size_of::<T>()).try_for_each(|block| {
            buffer.clear();
            buffer.extend(block.iter().map(|item| entry(item).little_endian()));
            self.0.write_all(bytemuck::cast_slice(&buffer))
        })
    }

    pub fn finish(self) -> io::Result<()> {
        Ok(self.0.finish().map(drop)?)
    }
}

pub(super) struct NpzReader<'a> {
    input: &'a dyn Input,
    zip: ZipArchive<BufReader<SizeCursor<&'a dyn Input>>>,
    bytes: u64,
}

impl<'a> NpzReader<'a> {
    pub fn new(input: &'a dyn Input) -> Result<Self, Fault> {
        let mut start = [0; 2];
        let length = input.read_at(0, &mut start).map_err(Fault::Unreadable)?;
        match &start[..length] {
            b"PK" => {}
            b"" | b"P" => return Err(Fault::Damaged("it is empty".into())),
            _ => return Err(Fault::Foreign),
        }
        let bytes = input.size().map_err(Fault::Unreadable)?.unwrap_or(0);
        let mut zip = ZipArchive::new(BufReader::new(SizeCursor::new(input)))
            .map_err(|_| Fault::Damaged("its list of arrays is lost".into()))?;
        let header = zip.index_for_name("header.npy").and_then(|index| zip.by_index_raw(index).ok());
        if header.is_some_and(|entry| entry.compression() != CompressionMethod::Stored) {
            return Err(Fault::Compressed);
        }
        Ok(Self { input, zip, bytes })
    }

    /// An array's entries.
    pub fn entries<T: Element, const RANK: usize>(&mut self, name: &str) -> Result<Vec<T>, Fault> {
        Ok(self.array::<T, RANK>(name, u64::MAX)?.1)
    }

    /// The entries of an array that may be absent, if it takes at most `limit` bytes.
    pub fn optional<T: Element, const RANK: usize>(
        &mut self,
        name: &str,
        limit: u64,
    ) -> Result<Option<Vec<T>>, Fault> {
        let index = self.zip.index_for_name(&format!("{name}.npy"));
        index.map(|_| Ok(self.array::<T, RANK>(name, limit)?.1)).transpose()
    }

    /// An array's shape and entries, if it takes at most `limit` bytes.
    pub fn array<T: Element, const RANK: usize>(
        &mut self,
        name: &str,
        limit: u64,
    ) -> Result<([usize; RANK], Vec<T>), Fault> {
        let fault = |problem: &str| Fault::Damaged(format!("the array `{name}` {problem}"));
        let broken = |error: io::Error| fault(&format!("cannot be read ({error})"));
        let mut entry = self.zip.by_name(&format!("{name}.npy")).map_err(|error| match error {
            ZipError::FileNotFound => fault("is missing"),
            error => broken(error.into()),
        })?;
        let limit = limit.min(self.bytes);
        if entry.size() > limit {
            return Err(fault(&format!("claims {} bytes, and may have {limit}", entry.size())));
        }
        let mut prefix = [0; MAGIC.len() + 2];
        entry.read_exact(&mut prefix).map_err(broken)?;
        let mut header = vec![0; usize::from(u16::from_le_bytes([prefix[8], prefix[9]]))];
        entry.read_exact(&mut header).map_err(broken)?;
        let shape = shape::<T, RANK>(&header).filter(|_| prefix.starts_with(MAGIC));
        let shape = shape.ok_or_else(|| fault(&format!("is not of type {} with {RANK} axes", T::DTYPE)))?;
        let bytes = shape.iter().try_fold(size_of::<T>(), |bytes, &side| bytes.checked_mul(side));
        let held = entry.size().checked_sub((prefix.len() + header.len()) as u64);
        let bytes = bytes.filter(|&bytes| Some(bytes as u64) == held);
        let bytes = bytes.ok_or_else(|| fault("does not have the size that its shape gives"))?;
        let start = entry.data_start().filter(|_| entry.compressed_size() == entry.size());
        let start = start.ok_or_else(|| fault("is not as long as it claims"))?;

        let mut entries = bytemuck::try_zeroed_vec(bytes / size_of::<T>())
            .map_err(|()| Fault::Unreadable(io::ErrorKind::OutOfMemory.into()))?;
        let mut checksum = Hasher::new();
        checksum.update(&prefix);
        checksum.update(&header);
        let blocks = fill(self.input, start + (prefix.len() + header.len()) as u64, &mut entries);
        blocks.map_err(broken)?.iter().for_each(|block| checksum.combine(block));
        if checksum.finalize() != entry.crc32() {
            return Err(fault("cannot be read (Invalid checksum)"));
        }
        Ok((shape, entries))
    }
}

/// Reads entries straight into their place, on all threads, and returns each block's checksum.
fn fill<T: Element>(input: &dyn Input, start: u64, entries: &mut [T]) -> io::Result<Vec<Hasher>> {
    let read = |(place, block): (usize, &mut [T])| {
        let (bytes, mut checksum) = (bytemuck::cast_slice_mut(block), Hasher::new());
        input.read_exact_at(start + (place * BLOCK) as u64, bytes)?;
        checksum.update(bytes);
        block.iter_mut().for_each(|entry| *entry = entry.little_endian());
        Ok(checksum)
    };
    entries.par_chunks_mut(BLOCK / size_of::<T>()).enumerate().map(read).collect()
}

fn shape<T: Element, const RANK: usize>(header: &[u8]) -> Option<[usize; RANK]> {
    let (sides, _) = str::from_utf8(header).ok()?.strip_prefix(&opening::<T>())?.split_once(')')?;
    let sides = sides.split_terminator(',').map(|side| side.trim().parse().ok());
    sides.collect::<Option<Vec<usize>>>()?.try_into().ok()
}
