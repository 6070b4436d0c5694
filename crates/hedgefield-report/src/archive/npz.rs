//! NumPy's .npz: a zip file of arrays, here uncompressed, little-endian and in C order.
//!
//! No entry is larger than the file, so a wrong size in a header never leads to a large allocation.

use std::io::{self, Read, Seek, SeekFrom, Write};

use zip::result::ZipError;
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, DateTime, System, ZipArchive, ZipWriter};

use super::Fault;

/// What opens an array, with version 1.0 of its format. Two bytes follow, for the length of its header.
const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";

/// How many bytes are converted at a time.
const BLOCK: usize = 1 << 16;

/// A type of array entry.
pub(super) trait Element: Copy {
    /// NumPy's name for it.
    const DTYPE: &str;
    fn put(self, bytes: &mut [u8]);
    fn get(bytes: &[u8]) -> Self;
}

macro_rules! elements {
    ($($type:ty = $dtype:literal),*) => {$(
        impl Element for $type {
            const DTYPE: &str = $dtype;
            fn put(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }
            fn get(bytes: &[u8]) -> Self {
                Self::from_le_bytes(std::array::from_fn(|index| bytes[index]))
            }
        }
    )*};
}
elements!(u8 = "|u1", u32 = "<u4", f64 = "<f8");

/// An array's header up to its shape, as NumPy spells it.
fn opening<T: Element>() -> String {
    format!("{{'descr': '{}', 'fortran_order': False, 'shape': (", T::DTYPE)
}

pub(super) struct Writer<W: Write>(ZipWriter<StreamWriter<W>>);

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Self {
        Self(ZipWriter::new_stream(out))
    }

    pub fn array<T: Element>(&mut self, name: &str, shape: &[usize], entries: &[T]) -> io::Result<()> {
        // Nothing about the clock or the machine enters the file.
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(DateTime::default())
            .system(System::Unix)
            .large_file(size_of_val(entries) >= 1 << 31);
        self.0.start_file(format!("{name}.npy"), options)?;
        let sides: String = shape.iter().map(|side| format!("{side},")).collect();
        let header = format!("{}{sides}), }}", opening::<T>());
        let length = (MAGIC.len() + 3 + header.len()).next_multiple_of(64) - MAGIC.len() - 2;
        let header = format!("{header:0$}\n", length - 1);
        self.0.write_all(&[MAGIC, &(length as u16).to_le_bytes(), header.as_bytes()].concat())?;
        let mut buffer = vec![0; BLOCK];
        entries.chunks(BLOCK / size_of::<T>()).try_for_each(|block| {
            let bytes = &mut buffer[..size_of_val(block)];
            block.iter().zip(bytes.chunks_exact_mut(size_of::<T>())).for_each(|(entry, to)| entry.put(to));
            self.0.write_all(bytes)
        })
    }

    pub fn finish(self) -> io::Result<()> {
        Ok(self.0.finish().map(drop)?)
    }
}

pub(super) struct Reader<R> {
    zip: ZipArchive<R>,
    bytes: u64,
}

impl<R: Read + Seek> Reader<R> {
    pub fn new(mut input: R) -> Result<Self, Fault> {
        let mut start = Vec::new();
        input.by_ref().take(2).read_to_end(&mut start).map_err(Fault::Unreadable)?;
        match &start[..] {
            b"PK" => {}
            b"" | b"P" => return Err(Fault::Damaged("it is empty".into())),
            _ => return Err(Fault::Foreign),
        }
        let bytes = input.seek(SeekFrom::End(0)).map_err(Fault::Unreadable)?;
        let mut zip =
            ZipArchive::new(input).map_err(|_| Fault::Damaged("its list of arrays is lost".into()))?;
        let header = zip.index_for_name("header.npy").and_then(|index| zip.by_index_raw(index).ok());
        if header.is_some_and(|entry| entry.compression() != CompressionMethod::Stored) {
            return Err(Fault::Compressed);
        }
        Ok(Self { zip, bytes })
    }

    pub fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(&format!("{name}.npy")).is_some()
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
        let mut lead = [0; MAGIC.len() + 2];
        entry.read_exact(&mut lead).map_err(broken)?;
        let mut header = vec![0; usize::from(u16::from_le_bytes([lead[8], lead[9]]))];
        entry.read_exact(&mut header).map_err(broken)?;
        let shape = shape::<T, RANK>(&header).filter(|_| lead.starts_with(MAGIC));
        let shape = shape.ok_or_else(|| fault(&format!("is not of type {} with {RANK} axes", T::DTYPE)))?;
        let bytes = shape.iter().try_fold(size_of::<T>(), |bytes, &side| bytes.checked_mul(side));
        let held = entry.size().checked_sub((lead.len() + header.len()) as u64);
        let bytes = bytes.filter(|&bytes| Some(bytes as u64) == held);
        let mut left = bytes.ok_or_else(|| fault("does not have the size that its shape gives"))?;

        let (mut entries, mut buffer) = (Vec::new(), vec![0; BLOCK]);
        entries.try_reserve_exact(left / size_of::<T>()).map_err(|error| Fault::Unreadable(error.into()))?;
        while left > 0 {
            let block = &mut buffer[..left.min(BLOCK)];
            entry.read_exact(block).map_err(broken)?;
            entries.extend(block.chunks_exact(size_of::<T>()).map(T::get));
            left -= block.len();
        }
        // The checksum is compared on reaching the end.
        match entry.read(&mut buffer).map_err(broken)? {
            0 => Ok((shape, entries)),
            _ => Err(fault("is longer than it claims")),
        }
    }
}

fn shape<T: Element, const RANK: usize>(header: &[u8]) -> Option<[usize; RANK]> {
    let (sides, _) = str::from_utf8(header).ok()?.strip_prefix(&opening::<T>())?.split_once(')')?;
    let sides = sides.split_terminator(',').map(|side| side.trim().parse().ok());
    sides.collect::<Option<Vec<usize>>>()?.try_into().ok()
}
