//! Reads topics for one table's load, and has it commit at intervals.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use frazil_base::error::{Error, ErrorKind, Result};
use frazil_ingest::job::{Observer, Resume, TopicLoad};
use frazil_ingest::load_progress::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset as Position, TopicPartitionList};

use super::Source;
use super::batch::Batch;
use super::client::{Client, is_passing};
use super::partitions::Partition;
use crate::signals;

const POLL: Duration = Duration::from_millis(50);

/// How often a load that does not follow its topics commits, and how long it waits for a message.
const MINUTE: Duration = Duration::from_secs(60);

/// The time between two looks for new partitions, at least.
const LOOK: Duration = Duration::from_secs(1);

/// So many messages are taken between two looks at the clock, unless a batch is full first.
const MESSAGES_PER_STEP: usize = 1024;

pub(super) struct Reader<'a> {
    source: &'a Source,
    topics: &'a [String],
    observer: &'a dyn Observer,
    client: Client,
    load: TopicLoad,
    partitions: Vec<Partition>,
    /// The position in `partitions`, by topic and number.
    places: HashMap<String, HashMap<i32, usize>>,
    batch: Batch,
    committed_at: Instant,
    /// When the last message came.
    heard_at: Instant,
}

impl<'a> Reader<'a> {
    /// Connects, and finds out where to go on. It reads no message yet.
    pub(super) fn new(
        source: &'a Source,
        load: TopicLoad,
        topics: &'a [String],
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let client = Client::connect(source, &topics[0])?;
        let (partitions, places, batch) = Default::default();
        let (committed_at, heard_at) = (Instant::now(), Instant::now());
        let mut reader = Self {
            source,
            topics,
            observer,
            client,
            load,
            partitions,
            places,
            batch,
            committed_at,
            heard_at,
        };
        topics.iter().try_for_each(|topic| reader.find_partitions(topic))?;
        let least = reader.partitions.iter().map(|partition| partition.offset.next).min();
        reader.load.start(least.unwrap_or(0)).map(|()| reader)
    }

    /// Adds those of a topic's partitions that are not known yet.
    fn find_partitions(&mut self, topic: &str) -> Result<()> {
        let (cluster, mut numbers) = (&self.client.cluster, self.client.partitions(topic)?);
        let resume = |number: i32| self.load.resume(&Partition::name(cluster, topic, number));
        let places = self.places.entry(topic.into()).or_default();
        let is_new =
            !places.is_empty() || numbers.iter().any(|number| resume(*number) != Resume::Unread);
        numbers.retain(|number| !places.contains_key(number));
        if numbers.is_empty() {
            return Ok(());
        }
        let topic_id = self.client.topic_id(topic)?;
        for (number, range) in numbers.iter().zip(self.client.ranges(topic, &numbers)?) {
            let mut partition = Partition::new(cluster, topic, *number, range);
            partition.offset.topic_id = topic_id;
            match partition.resume(resume(*number), is_new) {
                Err(error) if self.source.force => self.observer.note(error.message()),
                result => result?,
            }
            places.insert(*number, self.partitions.len());
            self.partitions.push(partition);
        }
        Ok(())
    }

    pub(super) fn run(mut self) -> Result<()> {
        match self.source.follow {
            Some(interval) => self.follow(interval)?,
            // The client does not say of which topic an end is, so it reads one at a time.
            None => self.topics.iter().try_for_each(|topic| self.read_to_end(topic))?,
        }
        self.commit()
    }

    fn assign(&self, places: impl Iterator<Item = usize>) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        let result = places.map(|place| &self.partitions[place]).try_for_each(|partition| {
            let from = Position::Offset(partition.first_to_fetch());
            list.add_partition_offset(&partition.topic, partition.number, from)
        });
        let result = result.and_then(|()| self.client.consumer.incremental_assign(&list));
        result.map(|()| list).map_err(|error| self.client.failure(error))
    }

    fn read_to_end(&mut self, topic: &str) -> Result<()> {
        let mut unread = Vec::from_iter(self.places[topic].values().copied());
        unread.retain(|place| !self.partitions[*place].is_at_end());
        if unread.is_empty() {
            return Ok(());
        }
        let assigned = self.assign(unread.iter().copied())?;
        self.heard_at = Instant::now();
        while !unread.is_empty() {
            if let Some(number) = self.step()?
                && let Some(place) = self.places[topic].get(&number)
            {
                // What is left before the end is aborted, or marks the end of a transaction.
                let partition = &mut self.partitions[*place];
                partition.offset.next = partition.offset.next.max(partition.range.end);
            }
            signals::check()?;
            unread.retain(|place| !self.partitions[*place].is_at_end());
            if self.heard_at.elapsed() > MINUTE {
                return Err(self.client.failure("no message has come for a minute"));
            }
            if self.committed_at.elapsed() > MINUTE {
                self.commit()?;
            }
        }
        self.client
            .consumer
            .incremental_unassign(&assigned)
            .map_err(|error| self.client.failure(error))
    }

    fn follow(&mut self, interval: Duration) -> Result<()> {
        let (mut assigned, mut looked_at) = (0, Instant::now());
        while !self.observer.is_stopping() && !self.source.has_failed.load(Ordering::Relaxed) {
            if assigned < self.partitions.len() {
                self.assign(assigned..self.partitions.len())?;
                assigned = self.partitions.len();
            }
            self.step()?;
            if self.committed_at.elapsed() >= interval {
                // While the brokers are away, the messages wait for a later commit.
                match self.check_topics() {
                    Err(error) if error.kind() == ErrorKind::Storage => {
                        self.observer.note(error.message());
                        self.committed_at = Instant::now();
                    }
                    result => result.and_then(|()| self.commit_checked())?,
                }
            }
            if looked_at.elapsed() >= interval.clamp(LOOK, MINUTE) {
                match self.topics.iter().try_for_each(|topic| self.find_partitions(topic)) {
                    Err(error) if error.kind() == ErrorKind::Storage => {
                        self.observer.note(error.message())
                    }
                    result => result?,
                }
                looked_at = Instant::now();
            }
        }
        Ok(())
    }

    /// Takes some messages. Returns the number of a partition if it has come to that one's end.
    fn step(&mut self) -> Result<Option<i32>> {
        let (most_bytes, mut place, mut count) = (self.load.batch_bytes(), 0, 0);
        let outcome = loop {
            let wait = if count == 0 { POLL } else { Duration::ZERO };
            let message = match self.client.consumer.poll(wait) {
                Some(Ok(message)) => message,
                other => break other.and_then(Result::err),
            };
            let (topic, number) = (message.topic(), message.partition());
            if self.partitions[place].number != number || self.partitions[place].topic != topic {
                place = self.places[topic][&number];
            }
            let partition = &mut self.partitions[place];
            let (offset, millis) = (message.offset(), message.timestamp().to_millis());
            let last = (offset, millis.unwrap_or(-1));
            if offset >= partition.offset.next {
                self.batch.add(topic, &message, millis);
                partition.has_uncommitted = true;
                (partition.offset, partition.was_rewound) =
                    (Offset { next: offset + 1, last: Some(last), ..partition.offset }, false);
            } else if partition.offset.last.is_some_and(|known| known != last) {
                let error = partition.refusal(format_args!(
                    "its message at offset {offset} is not the one that the table has, so it was made anew"
                ));
                if !self.source.force {
                    return Err(error);
                }
                self.observer.note(error.message());
                (partition.offset, partition.was_rewound) =
                    (Offset { next: partition.range.start, last: None, ..partition.offset }, true);
                let first = Position::Offset(partition.range.start);
                (self.client.consumer.seek(topic, number, first, MINUTE))
                    .map_err(|e| self.client.failure(e))?;
            }
            count += 1;
            if count == MESSAGES_PER_STEP || self.batch.is_full(most_bytes) {
                break None;
            }
        };
        if self.batch.is_full(most_bytes) {
            self.write()?;
        }
        if count > 0 {
            self.heard_at = Instant::now();
        }
        match outcome {
            None => Ok(None),
            Some(KafkaError::PartitionEOF(number)) => Ok(Some(number)),
            Some(error) if is_passing(&error) => Ok(None),
            Some(error) => Err(self.explain(error)),
        }
    }

    /// Names the partition whose offset the brokers no longer have, if that is the error.
    fn explain(&self, error: KafkaError) -> Error {
        let is_lost = matches!(
            error.rdkafka_error_code(),
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange)
        );
        let check = |partition: &Partition| {
            let range = self.client.ranges(&partition.topic, &[partition.number]).ok()?.pop()?;
            partition.check(partition.offset.next, &range).err()
        };
        let named = self.partitions.iter().filter(|_| is_lost).find_map(check);
        named.unwrap_or_else(|| self.client.failure(error))
    }

    fn write(&mut self) -> Result<()> {
        self.batch.take().map_or(Ok(()), |columns| self.load.write(columns))
    }

    /// Fails if a topic that messages came from was made anew. The consumer would go on in the new
    /// one from its old offset, and leave out the messages before that.
    fn check_topics(&self) -> Result<()> {
        for (topic, places) in &self.places {
            let mut partitions = places.values().map(|place| &self.partitions[*place]);
            if partitions.clone().any(|partition| partition.has_uncommitted) {
                // A partition that was found later may have the new id already.
                let id = self.client.topic_id(topic)?;
                partitions.try_for_each(|partition| partition.check_topic(id))?;
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.check_topics()?;
        self.commit_checked()
    }

    fn commit_checked(&mut self) -> Result<()> {
        self.write()?;
        // The consumer has also moved past aborted messages and the markers of transactions. Once
        // retention deletes those, an offset before them would look like a loss.
        let positions =
            self.client.consumer.position().map_err(|error| self.client.failure(error))?;
        for position in positions.elements() {
            let partition =
                &mut self.partitions[self.places[position.topic()][&position.partition()]];
            if let (Position::Offset(next), false) = (position.offset(), partition.was_rewound) {
                partition.offset.next = partition.offset.next.max(next);
            }
        }
        let offsets = self.partitions.iter().map(|partition| (&*partition.name, partition.offset));
        self.load.commit(offsets, self.observer)?;
        self.partitions.iter_mut().for_each(|partition| partition.has_uncommitted = false);
        (self.committed_at, self.heard_at) = (Instant::now(), Instant::now());
        Ok(())
    }
}
