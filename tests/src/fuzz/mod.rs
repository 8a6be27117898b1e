//! Damages real input, and has the core use it. An error is a good answer, and a panic is not.
//! Where a checksum covers the damage, wrong rows are not either.

mod damage;
mod messages;
mod parquet_pages;
mod rows;
mod sample;
mod tables;
mod text;
