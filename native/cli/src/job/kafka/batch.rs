//! Collects Kafka's messages into the columns that a load takes.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    ArrayBuilder, BinaryBuilder, Int32Builder, Int64Builder, TimestampMicrosecondBuilder,
};
use rdkafka::Message;

const MOST_ROWS: usize = 4096;

/// Its fields are the [columns of a load](frazil_ingest::job::TopicLoad::COLUMNS).
#[derive(Default)]
pub(super) struct Batch {
    keys: BinaryBuilder,
    values: BinaryBuilder,
    topics: BinaryBuilder,
    partitions: Int32Builder,
    offsets: Int64Builder,
    timestamps: TimestampMicrosecondBuilder,
}

impl Batch {
    pub(super) fn add(&mut self, topic: &str, message: &impl Message, millis: Option<i64>) {
        self.keys.append_option(message.key());
        self.values.append_option(message.payload());
        self.topics.append_value(topic);
        self.partitions.append_value(message.partition());
        self.offsets.append_value(message.offset());
        self.timestamps.append_option(millis.and_then(|millis| millis.checked_mul(1000)));
    }

    pub(super) fn is_full(&self, most_bytes: usize) -> bool {
        let bytes = self.keys.values_slice().len() + self.values.values_slice().len();
        self.offsets.len() == MOST_ROWS || bytes >= most_bytes
    }

    /// Returns the messages so far, if there are any, and leaves the batch empty.
    pub(super) fn take(&mut self) -> Option<Vec<ArrayRef>> {
        let (rows, bytes) = (self.offsets.len(), self.values.values_slice().len());
        let next = || BinaryBuilder::with_capacity(rows, (bytes + bytes / 8).min(8 << 20));
        (rows > 0).then(|| -> Vec<ArrayRef> {
            vec![
                Arc::new(self.keys.finish()),
                Arc::new(std::mem::replace(&mut self.values, next()).finish()),
                Arc::new(self.topics.finish()),
                Arc::new(self.partitions.finish()),
                Arc::new(self.offsets.finish()),
                Arc::new(self.timestamps.finish()),
            ]
        })
    }
}
