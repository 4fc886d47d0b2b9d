//! A worker's files: writing blocks, mapping them, and the folders that they lie in.

pub mod block_file;
pub mod durable;
pub mod encryption;
pub mod faults;
pub mod folders;
pub mod index;
mod joined;
pub mod listing;
pub mod mapping;
pub mod mirror;
pub mod new_file;
pub mod new_folder;
pub mod open_files;
pub mod own_files;
pub mod record;
pub mod saved;
pub mod source_file;

pub use block_file::Encoded;
pub use faults::{Faults, Point};
pub use folders::Store;
pub use mapping::ArrowFile;
