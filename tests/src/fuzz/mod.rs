//! Damages real input, and has the core use it. An error is a good answer, and a panic is not.

mod damage;
mod messages;
mod sample;
mod tables;
mod text;
