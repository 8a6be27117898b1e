//! Finds the schema of a message: the one that the user gave, or the one that its frame names.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::schema::Schema;
use frazil_base::error::{Error, ErrorKind, Result, bail};
use frazil_base::properties::Properties;
use frazil_io::clients;
use frazil_io::net::schema_registry::SchemaRegistry;

/// How many schemas are kept.
const CAPACITY: usize = 4096;

/// How long it is remembered that an id gave no schema.
const REFUSAL_TIME: Duration = Duration::from_secs(1);

/// A schema, or why there was none and when.
type Answer = Result<Arc<Schema>, (Error, Instant)>;

/// One registry's schemas, which all tasks of a process share. An id never changes its schema.
struct Cache {
    registry: SchemaRegistry,
    fetched: Mutex<foldhash::HashMap<u32, Answer>>,
}

/// Where the schemas of messages, or of their keys, come from.
pub(crate) struct Schemas(Source);

enum Source {
    Given(Arc<Schema>),
    /// The last id is kept, which spares most messages the lock.
    Registry(Arc<Cache>, Option<(u32, Arc<Schema>)>),
}

impl Cache {
    fn get(&self, id: u32) -> Result<Arc<Schema>> {
        let fetched = || self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        match fetched().get(&id) {
            Some(Ok(schema)) => return Ok(schema.clone()),
            Some(Err((error, at))) if at.elapsed() < REFUSAL_TIME => return Err(error.clone()),
            _ => {}
        }
        let schema = self.registry.schema(id).and_then(|texts| Schema::parse(&texts)).map(Arc::new);
        let schema = schema.map_err(|error| error.context(format_args!("the schema {id}")));
        if schema.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::InvalidData) {
            let mut fetched = fetched();
            if fetched.len() == CAPACITY {
                fetched.clear();
            }
            fetched.insert(id, schema.clone().map_err(|error| (error, Instant::now())));
        }
        schema
    }
}

impl Schemas {
    /// Every message has the schema `text`, which is the value of `option`.
    pub(crate) fn given(option: &str, text: &str) -> Result<Self> {
        let schema = Schema::parse(&[text]).map_err(|error| {
            error.with_kind(ErrorKind::InvalidArgument).context(format_args!("`{option}`"))
        });
        Ok(Self(Source::Given(schema?.into())))
    }

    /// `options` are the `message.registry.*` options, without that prefix.
    pub(crate) fn of_registry(options: &Properties) -> Result<Self> {
        let cache = clients::shared(options, || {
            Ok(Cache { registry: SchemaRegistry::new(options)?, fetched: Mutex::default() })
        })?;
        Ok(Self(Source::Registry(cache, None)))
    }

    /// Whether these bytes can be a message of these schemas.
    pub(crate) fn may_hold(&self, bytes: &[u8]) -> bool {
        matches!((&self.0, bytes), (Source::Given(_), _) | (_, [0, _, _, _, _, ..]))
    }

    /// A message's schema, and its bytes without the frame.
    pub(crate) fn open<'a>(&mut self, bytes: &'a [u8]) -> Result<(&Arc<Schema>, &'a [u8])> {
        match (&mut self.0, bytes) {
            (Source::Given(schema), _) => Ok((schema, bytes)),
            // A registry's ids are never negative.
            (Source::Registry(cache, last), [0, a @ ..0x80, b, c, d, rest @ ..]) => {
                let id = u32::from_be_bytes([*a, *b, *c, *d]);
                let schema = match last.take() {
                    Some((known, schema)) if known == id => schema,
                    _ => cache.get(id)?,
                };
                Ok((&last.insert((id, schema)).1, rest))
            }
            _ => bail!(
                InvalidData,
                "the message does not start with a zero byte and a schema's id, as a registry's messages do"
            ),
        }
    }
}
