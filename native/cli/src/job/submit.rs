//! Finds the user's Flink or Spark and our jar for it, and runs a job there.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use frazil_base::VERSION;
use frazil_base::options::Engine;
use serde::Deserialize;

use crate::signals;

const POLL: Duration = Duration::from_millis(50);
/// After this, a program that was told to stop is killed.
const TIME_TO_STOP: Duration = Duration::from_secs(15);

/// What a job says of an engine.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Installation {
    home: Option<PathBuf>,
    jar: Option<PathBuf>,
    /// For `flink run` or `spark-submit`.
    #[serde(default)]
    arguments: Vec<String>,
}

/// How an engine is laid out and started.
struct Layout {
    name: &'static str,
    variable: &'static str,
    program: &'static str,
    /// The folder and the start of the name of the jar that tells its version.
    core: (&'static str, &'static str),
}

fn layout(engine: Engine) -> Layout {
    match engine {
        Engine::Flink => Layout {
            name: "flink",
            variable: "FLINK_HOME",
            program: "flink",
            core: ("lib", "flink-dist-"),
        },
        Engine::Spark => Layout {
            name: "spark",
            variable: "SPARK_HOME",
            program: "spark-submit",
            core: ("jars", "spark-core_"),
        },
    }
}

pub(super) struct Launcher {
    pub(super) engine: Engine,
    program: PathBuf,
    jar: PathBuf,
    arguments: Vec<String>,
}

/// The part of our jar's name that says what it is for: `flink-2.1`, or `spark-4.1_2.13`.
fn line(layout: &Layout, home: &Path) -> Option<String> {
    let names = home
        .join(layout.core.0)
        .read_dir()
        .ok()?
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let rest = names.filter_map(|name| Some(name.strip_prefix(layout.core.1)?.to_owned())).max()?;
    let (scala, version) = match rest.split_once('-').filter(|_| layout.name == "spark") {
        Some((scala, version)) => (format!("_{scala}"), version),
        None => (String::new(), &*rest),
    };
    let mut numbers = version.split(['.', '-']);
    Some(format!("{}-{}.{}{scala}", layout.name, numbers.next()?, numbers.next()?))
}

impl Installation {
    pub(super) fn rooted(self, folder: &Path) -> Self {
        Self {
            home: self.home.map(|home| folder.join(home)),
            jar: self.jar.map(|jar| folder.join(jar)),
            ..self
        }
    }

    pub(super) fn is_named(&self) -> bool {
        self.home.is_some() || self.jar.is_some() || !self.arguments.is_empty()
    }

    /// Or why the engine cannot be used.
    pub(super) fn launcher(&self, engine: Engine) -> Result<Launcher, String> {
        let layout = layout(engine);
        let Layout { name, variable, program, .. } = layout;
        let on_path = || {
            let found = env::split_paths(&env::var_os("PATH")?)
                .map(|folder| folder.join(program))
                .find(|path| path.is_file())?;
            Some(found.canonicalize().ok()?.parent()?.parent()?.to_owned())
        };
        let home = self
            .home
            .clone()
            .or_else(|| env::var_os(variable).filter(|home| !home.is_empty()).map(Into::into))
            .or_else(on_path);
        let home = home.ok_or_else(|| {
            format!("no {engine:?} was found by [{name}] `home`, {variable} or the PATH")
        })?;
        let program = home.join("bin").join(program);
        if !program.is_file() {
            return Err(format!("there is no {}", program.display()));
        }
        let jar = match &self.jar {
            Some(jar) if jar.is_file() => jar.clone(),
            Some(jar) => return Err(format!("there is no {}", jar.display())),
            None => {
                let line = line(&layout, &home).ok_or_else(|| {
                    format!("the version of {} is unknown; set [{name}] `jar`", home.display())
                })?;
                let file = format!("frazil-{line}-{VERSION}.jar");
                let beside =
                    env::current_exe().ok().and_then(|command| Some(command.parent()?.to_owned()));
                let folders = [home.join(layout.core.0)].into_iter().chain(beside);
                folders.map(|folder| folder.join(&file)).find(|jar| jar.is_file()).ok_or_else(
                    || {
                        format!(
                            "{file} is neither in {} nor beside the command; see [{name}] `jar`",
                            home.join(layout.core.0).display()
                        )
                    },
                )?
            }
        };
        Ok(Launcher { engine, program, jar, arguments: self.arguments.clone() })
    }
}

impl Launcher {
    pub(super) fn name(&self) -> &'static str {
        layout(self.engine).name
    }

    /// Runs the job to its end, and returns whether the engine says that it succeeded. What the
    /// engine prints goes to standard error.
    ///
    /// The description may hold secrets, so it goes through standard input, as one line. The program
    /// stops the job when that pipe closes, which it does however this process ends.
    pub(super) fn submit(&self, description: &str, parallelism: usize) -> io::Result<bool> {
        // The program must run on this machine, where the pipe is.
        let (first, last): (&[&str], &[&str]) = match self.engine {
            Engine::Flink => (&["run"], &["--class", "dev.frazil.flink.job.Main"]),
            Engine::Spark => {
                (&[], &["--deploy-mode", "client", "--class", "dev.frazil.spark.JobMain"])
            }
        };
        let mut child = Command::new(&self.program)
            .args(first)
            .args(&self.arguments)
            .args(last)
            .arg(&self.jar)
            .arg(parallelism.to_string())
            .stdin(Stdio::piped())
            .stdout(io::stderr())
            .spawn()?;
        let (pipe, line) = (child.stdin.take(), format!("{description}\n"));
        let (running, ended) = mpsc::channel::<()>();
        // The write lasts until the program has started. One that fails to start says why itself.
        thread::spawn(move || {
            if let Some(mut pipe) = pipe
                && pipe.write_all(line.as_bytes()).is_ok()
            {
                ended.iter().for_each(drop);
            }
        });
        while signals::received().is_none() && child.try_wait()?.is_none() {
            thread::park_timeout(POLL);
        }
        drop(running);
        let stopped = Instant::now();
        while child.try_wait()?.is_none() && stopped.elapsed() < TIME_TO_STOP {
            thread::sleep(POLL);
        }
        child.kill()?;
        Ok(child.wait()?.success())
    }
}
