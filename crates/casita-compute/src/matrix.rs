//! Lays columns of numbers out as the bytes of one NumPy matrix. A fixed-size list gives a column for each item.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{ArrowNativeType, Field, Schema};
use casita_core::error::{Error, Result};
use casita_core::table::values;
use serde::{Deserialize, Serialize};

/// By NumPy's names, and narrowest first.
const ELEMENTS: [(&str, DataType); 11] = [
    ("bool", Boolean),
    ("uint8", UInt8),
    ("int8", Int8),
    ("uint16", UInt16),
    ("int16", Int16),
    ("uint32", UInt32),
    ("int32", Int32),
    ("uint64", UInt64),
    ("int64", Int64),
    ("float32", Float32),
    ("float64", Float64),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    pub dtype: String,
    pub rows: u64,
    pub width: u64,
    /// Whether each column's values lie together, as in Fortran, and not each row's.
    pub by_column: bool,
}

/// The type of a column's items, and how many a row has.
fn items(own: &DataType) -> (&DataType, u64) {
    match own {
        FixedSizeList(item, length) => {
            (items(item.data_type()).0, *length as u64 * items(item.data_type()).1)
        }
        Dictionary(_, values) => (values, 1),
        _ => (own, 1),
    }
}

/// As NumPy promotes types. Only floats have a value for what is missing.
fn holds(wide: &DataType, own: &DataType, has_nulls: bool) -> bool {
    let bytes = |of: &DataType| of.primitive_width().unwrap_or(0);
    match (wide, own) {
        (Float64, _) | (Float32, Float16 | Float32) => true,
        _ if has_nulls || !own.is_integer() && *own != Boolean => false,
        (_, Boolean) => true,
        (Float32, _) => bytes(own) <= 2,
        _ => {
            wide == own || bytes(wide) > bytes(own) && (wide.is_signed_integer() || own.is_unsigned_integer())
        }
    }
}

impl Matrix {
    /// With no rows yet. `has_nulls` tells whether a column may have missing values.
    pub fn plan(
        schema: &Schema,
        has_nulls: impl Fn(usize) -> bool,
        dtype: Option<&str>,
        by_column: bool,
    ) -> Result<Self> {
        let types = || schema.fields().iter().map(|field| items(field.data_type()));
        if let Some(at) = types().position(|(own, _)| !own.is_numeric() && !matches!(own, Boolean | Null)) {
            let name = schema.field(at).name();
            return Err(Error::parameter(format!(
                "The column '{name}' holds no numbers. Leave it out, or convert it with astype."
            )));
        }
        let suits = |(name, wide): &&(&str, DataType)| match dtype {
            Some(dtype) => dtype == *name,
            None => types().enumerate().all(|(at, (own, _))| holds(wide, own, has_nulls(at))),
        };
        let (dtype, _) = ELEMENTS.iter().find(suits).ok_or_else(|| {
            Error::parameter(format!("`dtype` must be one of {}.", ELEMENTS.map(|(name, _)| name).join(", ")))
        })?;
        let width = types().map(|(_, width)| width).sum();
        Ok(Self { dtype: (*dtype).to_owned(), rows: 0, width, by_column: by_column && width > 1 })
    }

    fn element(&self) -> DataType {
        ELEMENTS.into_iter().find(|(name, _)| *name == self.dtype).map_or(Float64, |(_, element)| element)
    }

    fn element_bytes(&self) -> u64 {
        self.element().primitive_width().unwrap_or(1) as u64
    }

    pub fn bytes(&self) -> u64 {
        self.rows * self.width * self.element_bytes()
    }

    /// Gives `put` the bytes of a batch that starts at row `first`, in parts, each with its offset in the matrix.
    pub fn lay_out(
        &self,
        batch: &RecordBatch,
        first: u64,
        put: &mut dyn FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let flat = |(field, column): (&Arc<Field>, &ArrayRef)| {
            Ok((self.flat(field, column)?, items(field.data_type()).1 as usize))
        };
        let columns =
            batch.schema_ref().fields().iter().zip(batch.columns()).map(flat).collect::<Result<Vec<_>>>()?;
        match self.element_bytes() {
            1 => self.arrange::<u8>(columns, batch.num_rows(), first, put),
            2 => self.arrange::<u16>(columns, batch.num_rows(), first, put),
            4 => self.arrange::<u32>(columns, batch.num_rows(), first, put),
            _ => self.arrange::<u64>(columns, batch.num_rows(), first, put),
        }
    }

    fn arrange<T: ArrowNativeType>(
        &self,
        columns: Vec<(Buffer, usize)>,
        rows: usize,
        first: u64,
        put: &mut dyn FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        /// So that the rows which are being filled stay in the processor's cache.
        const TILE_BYTES: usize = 256 << 10;
        let columns: Vec<(ScalarBuffer<T>, usize)> =
            columns.into_iter().map(|(values, width)| (values.into(), width)).collect();
        let mut put = |at: u64, values: &[T]| {
            put(at * size_of::<T>() as u64, arrow::datatypes::ToByteSlice::to_byte_slice(values))
        };
        let width = self.width as usize;
        if self.by_column {
            let items = columns
                .iter()
                .flat_map(|(values, width)| (0..*width).map(move |item| (values, *width, item)));
            return (0..).zip(items).try_for_each(|(column, (values, width, item))| match width {
                1 => put(column * self.rows + first, values),
                _ => put(
                    column * self.rows + first,
                    &Vec::from_iter(values.iter().copied().skip(item).step_by(width)),
                ),
            });
        }
        if let [(values, _)] = &columns[..] {
            return put(first * self.width, values);
        }
        let tall = (TILE_BYTES / size_of::<T>() / width.max(1)).max(8);
        let mut tile = vec![T::default(); tall.min(rows) * width];
        for top in (0..rows).step_by(tall).filter(|_| width > 0) {
            let (tile, mut left) = (&mut tile[..tall.min(rows - top) * width], 0);
            for (values, own) in columns.iter().filter(|(_, own)| *own > 0) {
                let (lines, values) = (tile.chunks_exact_mut(width), &values[top * own..]);
                match own {
                    1 => lines.zip(values).for_each(|(line, value)| line[left] = *value),
                    _ => lines
                        .zip(values.chunks_exact(*own))
                        .for_each(|(line, items)| line[left..left + own].copy_from_slice(items)),
                }
                left += own;
            }
            put((first + top as u64) * self.width, tile)?;
        }
        Ok(())
    }

    /// A column's items, row after row.
    fn flat(&self, field: &Field, column: &ArrayRef) -> Result<Buffer> {
        let (mut flat, element) = (column.clone(), self.element());
        while let Some(lists) = flat.as_fixed_size_list_opt() {
            let absent =
                lists.nulls().map(|valid: &NullBuffer| !valid.expand(lists.value_length() as usize).inner());
            flat =
                absent.map_or(Ok(lists.values().clone()), |absent| nullif(lists.values(), &absent.into()))?;
        }
        let converted = if element.is_floating() {
            let schema = Arc::new(Schema::new(vec![Field::new(field.name(), element, true)]));
            values::conform(&RecordBatch::try_from_iter([("", flat)])?, &schema)?.column(0).clone()
        } else {
            let exact = values::converted(&flat, &element).filter(|exact| exact.null_count() == 0).ok_or_else(|| {
                Error::data(format!(
                    "The column '{}' has a missing value, or one that {} cannot hold exactly. Ask for dtype=\"float64\".",
                    field.name(),
                    self.dtype
                ))
            })?;
            if element == Boolean { cast(&exact, &UInt8)? } else { exact }
        };
        let (data, bytes) = (converted.to_data(), self.element_bytes() as usize);
        Ok(data.buffers()[0].slice_with_length(data.offset() * bytes, data.len() * bytes))
    }
}
