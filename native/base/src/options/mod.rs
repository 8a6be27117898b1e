//! The registry of options. Each is declared once, with its type, its default and its description.
//!
//! That declaration gives the field of a typed struct, the check of names and values, the tables of
//! the manual and the command's help. Past the parsing, no code looks an option up by its name.

mod capabilities;
mod definition;
pub mod read;
pub mod table_properties;
mod value;
pub mod write;

pub use capabilities::{Capabilities, Engine};
pub use definition::{Definition, Effect, Storage, check_names, option, options};
pub use value::{OptionValue, Positive, Ratio, Size, words};
