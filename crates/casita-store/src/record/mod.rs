//! What the catalog and saved tables store. Each version's shapes are frozen in a file of their own, so that the
//! working types can change without changing a format.

#[cfg(test)]
mod tests;
mod v1;
mod v2;
mod v3;

use casita_core::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A working type that has a stored form.
pub trait Stored: Sized {
    type Record: Serialize + DeserializeOwned;

    fn to_record(&self) -> Self::Record;
    fn from_record(record: Self::Record) -> Self;
}

pub fn encode(value: &impl Stored) -> Result<Vec<u8>> {
    rmp_serde::to_vec(&value.to_record()).map_err(Error::internal)
}

pub fn decode<T: Stored>(bytes: &[u8]) -> Result<T> {
    let record = rmp_serde::from_slice(bytes);
    record.map(T::from_record).map_err(|error| Error::data(format!("A record cannot be read: {error}.")))
}
