//! Parquet files as rows of text, so that ids, numbers and conditions mean what they do in a CSV.

use std::{fmt::Write, fs::File, path::Path};

use half::f16;
use parquet::{
    basic::{LogicalType, SortOrder, Type},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::{ColumnDescPtr, ColumnDescriptor},
};

use super::{Row, Separator, Table, is_exact, layout::SAMPLE_LINES};
use crate::formats::{
    Error, Result,
    text::{self, excerpt},
};

const BATCH_ROWS: usize = 4096;
/// The digits after the point of the widest decimals that Arrow writes.
const MAX_SCALE: i32 = 76;

pub struct Parquet {
    file: SerializedFileReader<File>,
    names: Vec<String>,
    /// For each name, the file's column and its place, if it holds one number or text a row.
    columns: Vec<Option<(usize, ColumnDescPtr)>>,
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

fn is_half(column: &ColumnDescriptor) -> bool {
    column.logical_type_ref() == Some(&LogicalType::Float16)
}

fn is_plain(column: &ColumnDescriptor) -> bool {
    let is_readable = match column.physical_type() {
        Type::INT96 => false,
        Type::FIXED_LEN_BYTE_ARRAY => is_decimal(column) || is_half(column),
        _ => true,
    };
    is_readable
        && column.type_scale() <= MAX_SCALE
        && column.path().parts().len() == 1
        && column.max_rep_level() == 0
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self> {
        let file = SerializedFileReader::new(text::open(path, u64::MAX)?).map_err(damaged)?;
        let schema = file.metadata().file_metadata().schema_descr();
        let fields = schema.root_schema().get_fields();
        let names = fields.iter().map(|field| field.name().to_owned()).collect();
        let mut columns = vec![None; fields.len()];
        for (place, column) in schema.columns().iter().enumerate().filter(|it| is_plain(it.1)) {
            columns[schema.get_column_root_idx(place)] = Some((place, column.clone()));
        }
        Ok(Self { file, names, columns })
    }

    fn column(&self, at: usize) -> Result<&(usize, ColumnDescPtr)> {
        self.columns[at].as_ref().ok_or_else(|| {
            Error::whole(format!(
                "{} does not hold one number or text a row; convert it, or choose another column",
                excerpt(&self.names[at])
            ))
        })
    }

    /// Its names and its first rows.
    pub fn table(&self) -> Result<Table<'static>> {
        let mut sample = Vec::new();
        let plain = Vec::from_iter((0..self.names.len()).filter(|&at| self.columns[at].is_some()));
        self.visit(&plain, &[], SAMPLE_LINES, |row| {
            sample.push(row.cells.iter().map(|&cell| cell.to_owned()).collect());
            Ok(())
        })?;
        Ok(Table {
            separator: Separator::Comma,
            top: self.names.clone(),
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
        let columns = wanted.iter().map(|&at| self.column(at)).collect::<Result<Vec<_>>>()?;
        let mut batch: Vec<_> = wanted.iter().map(|_| Cells::default()).collect();
        let (mut done, width) = (0, wanted.iter().max().map_or(0, |last| last + 1));
        for group in 0..self.file.num_row_groups() {
            let group = self.file.get_row_group(group).map_err(damaged)?;
            let readers = columns.iter().map(|(place, _)| group.get_column_reader(*place));
            let mut readers =
                readers.collect::<std::result::Result<Vec<_>, _>>().map_err(damaged)?;
            let mut left = usize::try_from(group.metadata().num_rows()).unwrap_or(usize::MAX);
            while left > 0 && done < most_rows && width > 0 {
                let rows = left.min(BATCH_ROWS).min(most_rows - done);
                for (nth, (cells, reader)) in batch.iter_mut().zip(&mut readers).enumerate() {
                    let (column, are_ids) = (&*columns[nth].1, ids.contains(&wanted[nth]));
                    Batch { column, first_row: done + 1, rows, are_ids, cells }.read(reader)?;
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

/// As a float is written, with no zeros at its end, so that `--where weight!=0` holds for both.
fn write_decimal(text: &mut String, number: i128, scale: usize) -> bool {
    let digits = format!("{:01$}", number.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let (sign, fraction) = (if number < 0 { "-" } else { "" }, fraction.trim_end_matches('0'));
    let point = if fraction.is_empty() { "" } else { "." };
    write!(text, "{sign}{whole}{point}{fraction}").is_ok()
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
        let scale = column.type_scale().max(0) as usize;
        let whole = |text: &mut String, number: i128| {
            if scale > 0 {
                return write_decimal(text, number, scale);
            }
            let mut digits = itoa::Buffer::new();
            // Narrow numbers are written several times as fast.
            text.push_str(match i64::try_from(number) {
                Ok(narrow) => digits.format(narrow),
                Err(_) => digits.format(number),
            });
            true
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
        let is_exact = |number: f64, digits: u32| !are_ids || is_exact(number, digits);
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
            ColumnReader::FixedLenByteArrayColumnReader(reader) if is_half(column) => {
                self.write(reader, |text, value| {
                    value.data().try_into().map(f16::from_le_bytes).is_ok_and(|value| {
                        write!(text, "{value}").is_ok()
                            && is_exact(value.into(), f16::MANTISSA_DIGITS)
                    })
                })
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
