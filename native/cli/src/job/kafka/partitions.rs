//! Where a load stands in one partition, and whether it can go on from there.

use std::ops::Range;

use frazil_base::error::{Error, Result, err};
use frazil_ingest::job::Resume;
use frazil_ingest::load_progress::Offset;

pub(super) struct Partition {
    pub(super) topic: String,
    pub(super) number: i32,
    /// What the table calls it.
    pub(super) name: String,
    /// The offsets that it had when it was found.
    pub(super) range: Range<i64>,
    pub(super) offset: Offset,
    /// Whether the consumer's position may be from before a seek.
    pub(super) was_rewound: bool,
    /// Whether messages were taken from it since the last commit.
    pub(super) has_uncommitted: bool,
}

impl Partition {
    pub(super) fn name(cluster: &str, topic: &str, number: i32) -> String {
        format!("kafka://{cluster}/{topic}/{number}")
    }

    /// Starts at its first message.
    pub(super) fn new(cluster: &str, topic: &str, number: i32, range: Range<i64>) -> Self {
        let (name, offset) = (
            Self::name(cluster, topic, number),
            Offset { next: range.start, last: None, topic_id: None },
        );
        Self {
            topic: topic.into(),
            number,
            name,
            range,
            offset,
            was_rewound: false,
            has_uncommitted: false,
        }
    }

    pub(super) fn refusal(&self, reason: impl std::fmt::Display) -> Error {
        let Self { topic, number, .. } = self;
        err!(
            Corrupt,
            "partition {number} of the topic {topic}: {reason}. --force goes on from its first message"
        )
    }

    /// Fails if the offsets `range` cannot follow those before `next`.
    pub(super) fn check(&self, next: i64, range: &Range<i64>) -> Result<()> {
        if next < range.start {
            return Err(self.refusal(format_args!(
                "its retention has deleted the offsets {next} to {}, which the table lacks",
                range.start - 1
            )));
        }
        if next > range.end {
            return Err(self.refusal(format_args!(
                "it ends at offset {}, and the table has it up to {next}, so it was cut short or made anew",
                range.end
            )));
        }
        Ok(())
    }

    /// Fails if `id` is not the one that the topic had when the partition was found.
    pub(super) fn check_topic(&self, id: Option<(i64, i64)>) -> Result<()> {
        if id.zip(self.offset.topic_id).is_some_and(|(one, other)| one != other) {
            return Err(self.refusal("the topic has another id than before, so it was made anew"));
        }
        Ok(())
    }

    /// Moves to where the table has got to. `is_new` says that the partition was added to a topic
    /// that is being loaded, so the table needs all messages that it ever had.
    pub(super) fn resume(&mut self, resume: Resume, is_new: bool) -> Result<()> {
        match resume {
            Resume::Unread if is_new => self.check(0, &self.range),
            Resume::Unread => Ok(()),
            Resume::At(offset) => {
                self.check(offset.next, &self.range)?;
                self.check_topic(offset.topic_id)?;
                self.offset = Offset { topic_id: self.offset.topic_id, ..offset };
                Ok(())
            }
            Resume::Unknown => Err(self.refusal(
                "the table may have some of its messages, and the snapshots that would tell have expired",
            )),
        }
    }

    /// Where to fetch from. The table's last message is read again if it is still there, to see
    /// that it is the same.
    pub(super) fn first_to_fetch(&self) -> i64 {
        let last = self.offset.last.map(|(offset, _)| offset);
        last.filter(|last| *last >= self.range.start).unwrap_or(self.offset.next)
    }

    /// Whether it has been read as far as it went when it was found.
    pub(super) fn is_at_end(&self) -> bool {
        self.offset.next >= self.range.end
    }
}
