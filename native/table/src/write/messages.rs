//! The interface for input that arrives as encoded messages, which the caller decodes.

use arrow_array::ArrayRef;

use super::{Record, Target, Writer};
use crate::completeness::SourcePoint;
use frazil_base::error::Result;
use frazil_catalog::Address;

/// A message as it arrived, for the `dirty.table`.
#[derive(Default)]
#[expect(missing_docs, reason = "Kafka defines them")]
pub struct Message {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    /// Whether the `dirty.table` has it from an earlier run.
    pub is_stored: bool,
}

/// The rows of one shape for one table: the table's number in its writer, and the shape's in that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Input(pub(super) usize, pub(super) usize);

/// Takes what a batch of messages decodes into. [`Writer::write_messages`] gives one.
pub struct DecodedRows<'a>(pub(super) &'a mut Writer);

impl DecodedRows<'_> {
    /// Prepares for rows of a table, which it creates or evolves if the options allow.
    pub fn open(&mut self, address: Address, target: &Target) -> Result<Input> {
        let input = self.0.open(address, target)?;
        self.0.fit(input).map(|()| input)
    }

    /// Writes the target's columns, followed by a column of row kinds. A binary column after that
    /// may list, in four bytes each, the positions of the columns that a row leaves unchanged.
    /// `message` gives the message of a row that turns out to be dirty.
    pub fn write(
        &mut self,
        input: Input,
        columns: &[ArrayRef],
        message: &dyn Fn(usize) -> Message,
    ) -> Result<()> {
        self.0.write_rows(input, columns, Vec::new(), Some(message))
    }

    /// Notes that an input's table has had its source's changes up to this one.
    pub fn reach(&mut self, input: Input, point: &SourcePoint) -> Result<()> {
        self.0.reach(input, point)
    }

    /// Empties a table that exists, with the next commit. Rows that are written from now on stay.
    /// Every writer of the job must do so before the same flush.
    pub fn truncate(&mut self, address: Address, at: SourcePoint) -> Result<()> {
        self.0.truncate(address, at)
    }

    /// The branch that it writes to.
    pub fn branch(&self) -> Result<&str> {
        self.0.dynamic_plan().map(|plan| plan.branch())
    }

    /// Whether it is the first writer of its job, which reports what is wrong with a message for all.
    pub fn is_first(&self) -> bool {
        self.0.settings.task == 0
    }

    /// How many flushes the writer has made.
    pub fn flushes(&self) -> u64 {
        self.0.flushes
    }

    /// Takes a message that cannot be decoded. Without a `dirty.policy` this returns its error.
    pub fn set_aside(&mut self, record: Record) -> Result<()> {
        self.0.set_aside(record)
    }
}
