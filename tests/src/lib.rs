//! End-to-end tests of the core with no JVM. They share this one test binary.

#![cfg(test)]

mod alter;
mod documented;
mod files;
mod formats;
mod fuzz;
mod histories;
mod jni_signatures;
mod lake;
mod layers;
mod pages;
mod seeds;
