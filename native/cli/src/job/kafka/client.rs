//! Sets up librdkafka's consumer, and asks the brokers about topics.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use frazil_base::error::{Error, Result, bail, err};
use frazil_base::properties::Properties;
use frazil_io::secrets::{from_environment, keep_secrets, scrub};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use super::Source;
use crate::signals;

/// How long brokers that have never answered are tried.
const FIRST_CONTACT: Duration = Duration::from_secs(10);
const REQUEST_TIME: Duration = Duration::from_secs(30);

/// Exactly once depends on these, so the user cannot set them.
const FIXED: [(&str, &str); 5] = [
    ("isolation.level", "read_committed"),
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("allow.auto.create.topics", "false"),
];

const DEFAULTS: [(&str, &str); 6] = [
    ("client.id", "frazil"),
    // librdkafka takes partitions only with a group's name. The group is never joined.
    ("group.id", "frazil"),
    ("check.crcs", "true"),
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.max.bytes", "8388608"),
    // librdkafka would wait a whole second whenever its queue has been full.
    ("fetch.queue.backoff.ms", "5"),
];

/// Keeps librdkafka's own account of the last failure, which says more than its error code.
#[derive(Default)]
pub(super) struct Context(Mutex<Option<(Code, String)>>);

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("Kafka, {facility}: {}", scrub(message));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        if !matches!(code, Code::AllBrokersDown | Code::PartitionEOF) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((code, scrub(reason)));
        }
    }
}

impl ConsumerContext for Context {}

pub(super) struct Client {
    pub(super) consumer: BaseConsumer<Context>,
    brokers: String,
    /// The cluster's own id, which stays the same under any address.
    pub(super) cluster: String,
}

impl Client {
    pub(super) fn connect(source: &Source, topic: &str) -> Result<Self> {
        let mut config =
            ClientConfig::from_iter(DEFAULTS.map(|(key, value)| (key.into(), value.into())));
        let eof = source.follow.is_none().to_string();
        let own = [("bootstrap.servers", &*source.brokers), ("enable.partition.eof", &eof)];
        let fixed = || FIXED.into_iter().chain(own);
        for (key, value) in &source.properties {
            let name = key.strip_prefix("topic.").unwrap_or(key);
            if fixed().any(|(fixed, _)| fixed == name) || name == "metadata.broker.list" {
                bail!(InvalidArgument, "the load sets Kafka's `{key}` itself");
            }
            let value = from_environment(key, value)?;
            keep_secrets(&Properties::from_iter([(key, &value)]));
            config.set(key, value);
        }
        config.extend(fixed().map(|(key, value)| (key.into(), value.into())));
        let consumer =
            config.create_with_context(Context::default()).map_err(|error| match error {
                // The error's own text would show the value, which may be a secret.
                KafkaError::ClientConfig(_, reason, key, _) => {
                    err!(InvalidArgument, "--kafka {key}: {}", scrub(&reason))
                }
                other => err!(InvalidArgument, "--kafka: {}", scrub(&other.to_string())),
            })?;
        let mut client = Self { consumer, brokers: source.brokers.clone(), cluster: String::new() };
        client.await_answer(topic)?;
        let cluster = client.consumer.client().fetch_cluster_id(REQUEST_TIME);
        client.cluster = cluster.ok_or_else(|| client.failure("its cluster has no id"))?;
        Ok(client)
    }

    fn await_answer(&self, topic: &str) -> Result<()> {
        let start = Instant::now();
        while self.consumer.fetch_metadata(Some(topic), Duration::from_secs(1)).is_err() {
            // Polling delivers the reasons. No partition is assigned yet, so it takes no message.
            while self.consumer.poll(Duration::from_millis(10)).is_some() {}
            signals::check()?;
            match self.last_failure() {
                Some((Code::Authentication | Code::SSL, reason)) => {
                    bail!(InvalidArgument, "cannot connect to Kafka; check --kafka: {reason}")
                }
                _ if start.elapsed() > FIRST_CONTACT => {
                    return Err(self.failure("it does not answer"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn last_failure(&self) -> Option<(Code, String)> {
        self.consumer.context().0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn failure(&self, what: impl std::fmt::Display) -> Error {
        let reason =
            self.last_failure().map(|(_, reason)| format!(": {reason}")).unwrap_or_default();
        err!(Storage, "cannot read from Kafka at {}: {what}{reason}", self.brokers)
    }

    /// The numbers of a topic's partitions.
    pub(super) fn partitions(&self, topic: &str) -> Result<Vec<i32>> {
        let metadata = self.consumer.fetch_metadata(Some(topic), REQUEST_TIME);
        let metadata = metadata.map_err(|error| self.failure(error))?;
        let Some(found) = metadata.topics().first() else {
            return Err(self.failure(format_args!("it does not describe the topic {topic}")));
        };
        match found.error().map(Code::from) {
            None => Ok(found.partitions().iter().map(|partition| partition.id()).collect()),
            Some(Code::UnknownTopicOrPartition) => {
                bail!(InvalidArgument, "Kafka has no topic {topic}")
            }
            Some(Code::TopicAuthorizationFailed) => {
                bail!(InvalidArgument, "Kafka does not let this login read the topic {topic}")
            }
            Some(code) => Err(self.failure(format_args!("the topic {topic}: {code}"))),
        }
    }

    /// The id that a topic got when it was made. None if the brokers are too old to have one.
    pub(super) fn topic_id(&self, topic: &str) -> Result<Option<(i64, i64)>> {
        let id = super::topic_id::topic_id(self.consumer.client(), topic, REQUEST_TIME);
        let id =
            id.ok_or_else(|| self.failure(format_args!("it does not describe the topic {topic}")))?;
        Ok(Some(id).filter(|id| *id != (0, 0)))
    }

    /// The offsets that each of these partitions has now, up to its first open transaction.
    pub(super) fn ranges(&self, topic: &str, partitions: &[i32]) -> Result<Vec<Range<i64>>> {
        let ask = |end: Offset| {
            let mut list = TopicPartitionList::new();
            partitions
                .iter()
                .try_for_each(|number| list.add_partition_offset(topic, *number, end))?;
            let list = self.consumer.offsets_for_times(list, REQUEST_TIME)?;
            let offset = |number: &i32| match list
                .find_partition(topic, *number)
                .map(|it| (it.error(), it.offset()))
            {
                Some((Ok(()), Offset::Offset(offset))) => Ok(offset),
                Some((Err(error), _)) => Err(error),
                _ => Err(KafkaError::OffsetFetch(Code::NoOffset)),
            };
            partitions.iter().map(offset).collect::<Result<Vec<_>, _>>()
        };
        let ends =
            ask(Offset::Beginning).and_then(|firsts| Ok(firsts.into_iter().zip(ask(Offset::End)?)));
        Ok(ends.map_err(|error| self.failure(error))?.map(|(first, end)| first..end).collect())
    }
}

/// Whether librdkafka gets over an error by itself, without leaving out a message.
pub(super) fn is_passing(error: &KafkaError) -> bool {
    matches!(
        error,
        KafkaError::MessageConsumption(
            Code::BrokerTransportFailure
                | Code::AllBrokersDown
                | Code::Resolve
                | Code::OperationTimedOut
                | Code::RequestTimedOut
                | Code::NotLeaderForPartition
                | Code::LeaderNotAvailable
                | Code::CoordinatorNotAvailable
                | Code::CoordinatorLoadInProgress
                | Code::NotCoordinator
                | Code::GroupAuthorizationFailed
        )
    )
}
