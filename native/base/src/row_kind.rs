//! What a row of a change stream does.

/// A column of each row's [`RowKind`], as an int.
pub const ROW_KIND: &str = "_row_kind";

/// The kinds of row, numbered as Flink numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum RowKind {
    /// A new row.
    Insert = 0,
    /// The old values of an updated row. It deletes its key, which the new values may add again.
    UpdateBefore = 1,
    /// The new values of an updated row.
    UpdateAfter = 2,
    /// A row that is removed. Only its key is read.
    Delete = 3,
}
