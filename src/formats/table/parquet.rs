//! Parquet files as rows of text, so that ids, numbers and conditions mean what they do in a CSV.

use std::{fmt::Write, fs::File, path::Path};

use parquet::{
    basic::{SortOrder, Type},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::{ColumnDescPtr, ColumnDescriptor},
};

use super::{Row, Separator, Table, layout::SAMPLE_LINES};
use crate::formats::{
    Error, Result,
    text::{self, excerpt},
};

const BATCH_ROWS: usize = 4096;

pub struct Parquet {
    file: SerializedFileReader<File>,
    /// The columns that hold one number or text a row, each with its place among all.
    columns: Vec<(usize, ColumnDescPtr)>,
}

/// Some rows of one column. A null is an empty cell.
#[derive(Default)]
struct Cells {
    text: String,
    ends: Vec<usize>,
}

fn damaged(error: ParquetError) -> Error {
    Error::whole(format!(
        "this is not a whole Parquet file ({error}); fetch it again, or if it is text, end its \
         name with .csv"
    ))
}

fn is_decimal(column: &ColumnDescriptor) -> bool {
    column.type_precision() > 0
}

fn is_plain(column: &ColumnDescriptor) -> bool {
    let is_readable = match column.physical_type() {
        Type::INT96 => false,
        Type::FIXED_LEN_BYTE_ARRAY => is_decimal(column),
        _ => true,
    };
    is_readable && column.path().parts().len() == 1 && column.max_rep_level() == 0
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        let file = SerializedFileReader::new(text::open(path, u64::MAX)?).map_err(damaged)?;
        let all = file.metadata().file_metadata().schema_descr().columns().iter().cloned();
        let columns = all.enumerate().filter(|(_, column)| is_plain(column)).collect();
        Ok(Self { file, columns })
    }

    /// Its names and its first rows.
    pub fn table(&self) -> Result<Table<'static>> {
        let (mut sample, all) = (Vec::new(), Vec::from_iter(0..self.columns.len()));
        self.visit(&all, &[], SAMPLE_LINES, |row| {
            sample.push(row.cells.iter().map(|&cell| cell.to_owned()).collect());
            Ok(())
        })?;
        Ok(Table {
            separator: Separator::Comma,
            top: self.columns.iter().map(|(_, column)| column.name().to_owned()).collect(),
            top_line: 0,
            has_header: true,
            sample,
            titles: 0,
            body: "",
            body_line: 1,
        })
    }

    /// Visits rows, numbered from 1, in which only the `wanted` columns are filled. Those among
    /// them that hold `ids` must be exact.
    pub fn for_each_row(
        &self,
        wanted: &[usize],
        ids: &[usize],
        visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.visit(wanted, ids, usize::MAX, visit)
    }

    fn visit(
        &self,
        wanted: &[usize],
        ids: &[usize],
        most_rows: usize,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut batch: Vec<_> = wanted.iter().map(|_| Cells::default()).collect();
        let (mut done, width) = (0, wanted.iter().max().map_or(0, |last| last + 1));
        for group in 0..self.file.num_row_groups() {
            let group = self.file.get_row_group(group).map_err(damaged)?;
            let readers = wanted.iter().map(|&at| group.get_column_reader(self.columns[at].0));
            let mut readers =
                readers.collect::<std::result::Result<Vec<_>, _>>().map_err(damaged)?;
            let mut left = usize::try_from(group.metadata().num_rows()).unwrap_or(usize::MAX);
            while left > 0 && done < most_rows && width > 0 {
                let rows = left.min(BATCH_ROWS).min(most_rows - done);
                for ((cells, reader), at) in batch.iter_mut().zip(&mut readers).zip(wanted) {
                    let column = &self.columns[*at].1;
                    Batch { column, first_row: done + 1, rows, are_ids: ids.contains(at), cells }
                        .read(reader)?;
                }
                let mut row = Row { line: 0, cells: smallvec::smallvec![""; width] };
                for nth in 0..rows {
                    for (Cells { text, ends }, &at) in batch.iter().zip(wanted) {
                        row.cells[at] = &text[ends[nth]..ends[nth + 1]];
                    }
                    row.line = done + nth + 1;
                    visit(&row)?;
                }
                (left, done) = (left - rows, done + rows);
            }
        }
        Ok(())
    }
}

/// The next rows of one column, on their way into `cells`.
struct Batch<'a> {
    column: &'a ColumnDescriptor,
    first_row: usize,
    rows: usize,
    are_ids: bool,
    cells: &'a mut Cells,
}

impl Batch<'_> {
    fn read(self, reader: &mut ColumnReader) -> Result<()> {
        let (column, are_ids) = (self.column, self.are_ids);
        let is_unsigned = column.sort_order() == SortOrder::UNSIGNED;
        let scale = column.type_scale().max(0);
        let whole = |text: &mut String, number: i128| {
            let mut digits = itoa::Buffer::new();
            // Narrow numbers are written several times as fast.
            text.push_str(match i64::try_from(number) {
                Ok(narrow) => digits.format(narrow),
                Err(_) => digits.format(number),
            });
            scale == 0 || write!(text, "e-{scale}").is_ok()
        };
        let bytes = |text: &mut String, bytes: &[u8]| {
            if !is_decimal(column) {
                text.push_str(String::from_utf8_lossy(bytes).trim());
                return !are_ids || std::str::from_utf8(bytes).is_ok();
            }
            let sign = bytes.first().map_or(0, |first| i128::from(first.cast_signed() >> 7));
            let number = bytes
                .iter()
                .try_fold(sign, |number, &byte| Some(number.checked_mul(256)? + i128::from(byte)));
            number.is_some_and(|number| whole(text, number)) || !are_ids
        };
        // From 2^digits on, neighbouring whole numbers are rounded to the same float.
        let is_exact =
            |number: f64, digits: u32| !are_ids || number.abs() < (1_u64 << digits) as f64;
        match reader {
            ColumnReader::BoolColumnReader(reader) => {
                self.write(reader, |text, value| write!(text, "{value}").is_ok())
            }
            ColumnReader::Int32ColumnReader(reader) => self.write(reader, |text, &value| {
                whole(text, if is_unsigned { value.cast_unsigned().into() } else { value.into() })
            }),
            ColumnReader::Int64ColumnReader(reader) => self.write(reader, |text, &value| {
                whole(text, if is_unsigned { value.cast_unsigned().into() } else { value.into() })
            }),
            ColumnReader::FloatColumnReader(reader) => self.write(reader, |text, &value| {
                write!(text, "{value}").is_ok() && is_exact(value.into(), f32::MANTISSA_DIGITS)
            }),
            ColumnReader::DoubleColumnReader(reader) => self.write(reader, |text, &value| {
                write!(text, "{value}").is_ok() && is_exact(value, f64::MANTISSA_DIGITS)
            }),
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.write(reader, |text, value| bytes(text, value.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.write(reader, |text, value| bytes(text, value.data()))
            }
            ColumnReader::Int96ColumnReader(_) => unreachable!("only plain columns are read"),
        }
    }

    /// `write` says whether the text that it added can be trusted.
    fn write<T: DataType>(
        self,
        reader: &mut ColumnReaderImpl<T>,
        write: impl Fn(&mut String, &T::T) -> bool,
    ) -> Result<()> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        let read = reader.read_records(self.rows, Some(&mut levels), None, &mut values);
        if read.map_err(damaged)?.0 != self.rows {
            return Err(damaged(ParquetError::EOF("a column ends early".to_owned())));
        }
        let (Cells { text, ends }, mut values) = (self.cells, values.iter());
        text.clear();
        *ends = vec![0];
        for nth in 0..self.rows {
            let is_null = levels.get(nth).is_some_and(|&level| level < self.column.max_def_level());
            if let Some(value) = if is_null { None } else { values.next() }
                && !write(text, value)
            {
                let message = format!(
                    "the id {} in {} is not exact, which may merge neurons; store ids as \
                     integers or UTF-8 text, never as floats",
                    excerpt(&text[ends[nth]..]),
                    excerpt(self.column.name())
                );
                return Err(Error::at(self.first_row + nth, message));
            }
            ends.push(text.len());
        }
        Ok(())
    }
}
