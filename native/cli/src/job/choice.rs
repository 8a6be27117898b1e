//! Chooses an engine and a parallelism for a work, and says why.

use frazil_base::error::Result;
use frazil_base::options::Engine;
use frazil_ingest::job::{Run, Work};
use indicatif::HumanBytes;

use super::misuse;
use super::submit::{Installation, Launcher};
use crate::arguments::job::EngineName;

/// Up to here, starting an engine and shipping the job take about as long as the work itself.
const LOCAL_LIMIT: u64 = 10 << 30;

/// The bytes of text that are worth a thread, and a task. Less would only make smaller files.
const THREAD_BYTES: u64 = 8 << 20;
const TASK_BYTES: u64 = 1 << 30;
const MOST_TASKS: u64 = 256;
/// About how much larger compressed rows are as text.
const PACKING: u64 = 4;

/// Where the user wants a job to run.
#[derive(Default)]
pub(super) struct Placement {
    pub(super) engine: EngineName,
    pub(super) parallelism: Option<usize>,
    pub(super) local_limit: Option<u64>,
    pub(super) flink: Installation,
    pub(super) spark: Installation,
}

pub(super) struct Choice {
    /// None for the local engine.
    pub(super) launcher: Option<Launcher>,
    pub(super) parallelism: usize,
    pub(super) reason: String,
}

impl Choice {
    pub(super) fn engine(&self) -> &'static str {
        self.launcher.as_ref().map_or("local", Launcher::name)
    }
}

impl Placement {
    pub(super) fn choose(&self, run: &Run, work: &Work) -> Result<Choice> {
        let (size, limit) = (work.size(), self.local_limit.unwrap_or(LOCAL_LIMIT));
        let launcher = |engine| match run.obstacle(work, engine) {
            Some(why) => Err(why),
            None => {
                if engine == Engine::Flink { &self.flink } else { &self.spark }.launcher(engine)
            }
        };
        let input = format!("the input has {}", HumanBytes(size));
        let (launcher, reason) = match self.engine {
            EngineName::Local => (None, format!("it was asked for, and {input}")),
            EngineName::Flink | EngineName::Spark => {
                let engine =
                    if self.engine == EngineName::Flink { Engine::Flink } else { Engine::Spark };
                (Some(launcher(engine).map_err(misuse)?), format!("it was asked for, and {input}"))
            }
            EngineName::Auto if size < limit => {
                (None, format!("{input}, under the `local-limit` of {}", HumanBytes(limit)))
            }
            EngineName::Auto => {
                // One that the job names goes first. Else Spark, which reads keyed files in parallel.
                let order = if self.flink.is_named() && !self.spark.is_named() {
                    [Engine::Flink, Engine::Spark]
                } else {
                    [Engine::Spark, Engine::Flink]
                };
                let over = format!("{input}, not under the `local-limit` of {}", HumanBytes(limit));
                match order.map(launcher) {
                    [Ok(found), _] | [_, Ok(found)] => (Some(found), over),
                    [Err(one), Err(other)] if one == other => (None, format!("{over}, but {one}")),
                    [Err(one), Err(other)] => (None, format!("{over}, but {one}, and {other}")),
                }
            }
        };
        let text = size.saturating_mul(if work.is_packed() { PACKING } else { 1 });
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let fitting = match launcher {
            None => text.div_ceil(THREAD_BYTES).clamp(1, cores as u64),
            Some(_) => text.div_ceil(TASK_BYTES).clamp(1, MOST_TASKS),
        };
        Ok(Choice { launcher, parallelism: self.parallelism.unwrap_or(fitting as usize), reason })
    }
}
