//! Asks for a topic's id, which librdkafka knows and its Rust wrapper has no call for.

use std::ffi::CString;
use std::ptr::null;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;

/// The two halves of the id, or None if the brokers gave no answer. Before Kafka 2.8 they are zero.
pub(super) fn topic_id(
    client: &Client<impl ClientContext>,
    topic: &str,
    patience: Duration,
) -> Option<(i64, i64)> {
    let name = CString::new(topic).ok()?;
    // SAFETY: the client outlives the call. Each object is destroyed once, after its last use, and
    // librdkafka copies the names.
    unsafe {
        let names = c::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let queue = c::rd_kafka_queue_new(client.native_ptr());
        c::rd_kafka_DescribeTopics(client.native_ptr(), names, null(), queue);
        c::rd_kafka_TopicCollection_destroy(names);
        let event = c::rd_kafka_queue_poll(queue, patience.as_millis() as i32);
        let id = (!event.is_null()).then(|| {
            let id = id_in(event);
            c::rd_kafka_event_destroy(event);
            id
        });
        c::rd_kafka_queue_destroy(queue);
        id?
    }
}

/// # Safety
///
/// The event must be alive.
unsafe fn id_in(event: *mut c::rd_kafka_event_t) -> Option<(i64, i64)> {
    // SAFETY: all these pointers belong to the event, and each is checked before it is followed.
    unsafe {
        let result = c::rd_kafka_event_DescribeTopics_result(event);
        if result.is_null() || c::rd_kafka_event_error(event) as i32 != 0 {
            return None;
        }
        let mut count = 0;
        let topics = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count == 0 || !c::rd_kafka_TopicDescription_error(*topics).is_null() {
            return None;
        }
        let id = c::rd_kafka_TopicDescription_topic_id(*topics);
        Some((
            c::rd_kafka_Uuid_most_significant_bits(id),
            c::rd_kafka_Uuid_least_significant_bits(id),
        ))
    }
}
