//! Read-only NumPy and Arrow views of blocks. Each keeps its mapping alive.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchIterator};
use arrow::compute::concat_batches;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Field, Float32Type, Float64Type, Int32Type, Int64Type, Schema, SchemaRef,
    UInt8Type,
};
use casita_core::table::{column, values};
use casita_format::to_temporal;
use numpy::ndarray::ArrayView1;
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use pyo3_arrow::ffi::to_array_pycapsules;
use pyo3_arrow::{PyRecordBatchReader, PySchema, PyTable};

use super::enter::enter;
use super::errors::raise;

/// The rows of one block.
#[pyclass(frozen, module = "casita._core")]
pub struct Block {
    #[pyo3(get)]
    pub node: String,
    pub batch: RecordBatch,
}

#[pymethods]
impl Block {
    fn __len__(&self) -> usize {
        self.batch.num_rows()
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyCapsule>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let batch = match requested(self.batch.schema_ref(), requested_schema)? {
            Some(schema) => enter(py, || values::convert_exactly(&self.batch, &schema))?,
            None => self.batch.clone(),
        };
        let field = Field::new_struct("", batch.schema_ref().fields().clone(), false);
        Ok(to_array_pycapsules(py, field.into(), &arrow::array::StructArray::from(batch), None)?)
    }

    /// A column's position, whatever the case of its name.
    fn position(&self, name: &str) -> PyResult<usize> {
        column::position(self.batch.schema_ref(), name).map_err(raise)
    }

    /// A view of a column, or None if NumPy cannot show its values without a copy.
    fn view<'py>(this: &Bound<'py, Self>, column: usize) -> Option<Bound<'py, PyAny>> {
        let values = this.get().batch.columns().get(column)?;
        // Only floats have a value, NaN, that stands for missing.
        match values.data_type() {
            DataType::Float64 => Some(Self::borrow::<Float64Type>(this, column)),
            DataType::Float32 => Some(Self::borrow::<Float32Type>(this, column)),
            _ if values.null_count() > 0 => None,
            DataType::Int64 => Some(Self::borrow::<Int64Type>(this, column)),
            DataType::Int32 => Some(Self::borrow::<Int32Type>(this, column)),
            DataType::UInt8 => Some(Self::borrow::<UInt8Type>(this, column)),
            _ => None,
        }
    }
}

impl Block {
    #[allow(unsafe_code)]
    fn borrow<'py, T: ArrowPrimitiveType<Native: Element>>(
        this: &Bound<'py, Self>,
        column: usize,
    ) -> Bound<'py, PyAny> {
        let values = ArrayView1::from(&this.get().batch.column(column).as_primitive::<T>().values()[..]);
        // SAFETY: the array's base is this frozen object, whose batch owns the bytes and never moves them.
        let array = unsafe { PyArray1::borrow_from_array(&values, this.clone().into_any()) };
        array.readwrite().make_nonwriteable();
        array.into_any()
    }
}

/// A consumer's request, unless it is for the same columns or for another number of them. The library would
/// meet it by a cast that changes values.
pub(crate) fn requested(
    own: &SchemaRef,
    request: Option<Bound<'_, PyCapsule>>,
) -> PyResult<Option<SchemaRef>> {
    let schema = request.map(|request| PySchema::from_arrow_pycapsule(&request)).transpose()?;
    let differs =
        |schema: &SchemaRef| schema.fields().len() == own.fields().len() && schema.fields() != own.fields();
    Ok(schema.map(PySchema::into_inner).filter(differs))
}

/// The table, with its numbers that have a SAS date, time or datetime format turned into such values.
#[pyfunction]
pub(crate) fn with_dates(py: Python<'_>, table: PyTable) -> PyResult<PyRecordBatchReader> {
    let (mut batches, schema) = table.into_inner();
    enter(py, move || {
        let mut fields = schema.fields().to_vec();
        let mut columns: Vec<_> = batches.iter().map(|batch| batch.columns().to_vec()).collect();
        for (at, field) in fields.iter_mut().enumerate().filter(|(_, field)| has_temporal_format(field)) {
            // The values decide the type, so the column is converted whole.
            let parts = batches.iter().map(|batch| batch.project(&[at])).collect::<Result<Vec<_>, _>>()?;
            let whole = concat_batches(&Arc::new(schema.project(&[at])?), &parts)?;
            let Some(dates) = to_temporal(field, whole.column(0))? else { continue };
            *field = Arc::new(Field::clone(field).with_data_type(dates.data_type().clone()));
            columns.iter_mut().fold(0, |start, columns| {
                columns[at] = dates.slice(start, columns[at].len());
                start + columns[at].len()
            });
        }
        let schema = Arc::new(Schema::new(fields));
        for (batch, columns) in batches.iter_mut().zip(columns) {
            *batch = values::batch_of(&schema, columns, batch.num_rows())?;
        }
        Ok(PyRecordBatchReader::new(Box::new(RecordBatchIterator::new(batches.into_iter().map(Ok), schema))))
    })
}

fn has_temporal_format(field: &Field) -> bool {
    column::Column::format(field).is_some_and(|format| casita_format::temporal(&format).is_some())
}
