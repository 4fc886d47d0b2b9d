//! Tasks and their replies as bytes. Both ends have the same version of casita, so the encoding need not
//! describe itself.

use casita_core::error::{Error, Result, Retry};
use casita_core::ids::WorkerId;
use casita_store::block_file::checksum;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::Ticket;
use super::meter::Usage;

/// The task follows it, in the same bytes.
#[derive(Serialize, Deserialize)]
pub struct Request<'a> {
    pub ticket: Ticket,
    pub id: WorkerId,
    pub task_name: &'a str,
}

#[derive(Serialize, Deserialize)]
pub struct Reply<'a> {
    #[serde(borrow)]
    pub output: Result<&'a Bytes>,
    pub usage: Usage,
}

/// Adds the value to the end of `bytes`.
pub fn encode<T: Serialize>(value: &T, bytes: Vec<u8>) -> Result<Vec<u8>> {
    postcard::to_io(value, bytes).map_err(Error::internal)
}

/// Ends a whole message with its checksum.
pub(crate) fn close(mut message: Vec<u8>) -> Vec<u8> {
    message.extend(checksum(&message).to_le_bytes());
    message
}

/// A message without its checksum. If that is wrong, the action runs again.
pub(crate) fn open(message: &[u8]) -> Result<&[u8]> {
    let sound = message.split_last_chunk().filter(|(body, sum)| checksum(body).to_le_bytes() == **sum);
    sound.map(|(body, _)| body).ok_or_else(|| {
        let cause = "A message between processes was damaged on its way";
        Error::retry(
            Retry::WorkerDown,
            format!("{cause}. Check the cluster's network and memory, and try again."),
        )
    })
}

/// The value that `bytes` start with, and the rest of them.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
    postcard::take_from_bytes(bytes).map_err(Error::internal)
}
