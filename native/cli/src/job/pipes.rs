//! Copies pipes into files with no name, so that they can be sampled, read again and recognised.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use frazil_base::error::{Error, ErrorKind, Result};
use frazil_ingest::job::Origin;

use super::misuse;
use crate::signals;

struct Pipe {
    name: String,
    /// Its path is valid while it is open.
    _copy: Arc<File>,
    is_open: Arc<AtomicBool>,
    copier: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Default)]
pub(super) struct Pipes(Vec<Pipe>);

fn failed(name: &str, error: &io::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("cannot copy {name} into a temporary file: {error}"))
}

impl Pipes {
    /// Starts to copy what `argument` names, if that is a pipe.
    pub(super) fn origin(&mut self, argument: &str, directory: &Path) -> Result<Origin> {
        let is_input = ["-", "/dev/stdin"].contains(&argument);
        if !is_input
            && !std::fs::metadata(argument).is_ok_and(|plan_info| plan_info.file_type().is_fifo())
        {
            return Ok(Origin::Pattern(argument.into()));
        }
        if is_input && io::stdin().is_terminal() {
            return Err(misuse("name the files to load, or pipe one into standard input".into()));
        }
        let (name, path) =
            (if is_input { "standard input" } else { argument }.to_owned(), argument.to_owned());
        let copy =
            Arc::new(tempfile::tempfile_in(directory).map_err(|error| failed(&name, &error))?);
        let (is_open, main) = (Arc::new(AtomicBool::new(true)), std::thread::current());
        let origin = Origin::Stream {
            path: format!("/dev/fd/{}", copy.as_raw_fd()),
            name: name.clone(),
            is_open: is_open.clone(),
        };
        let (file, still_open) = (copy.clone(), is_open.clone());
        let copier = std::thread::spawn(move || {
            let pipe: Box<dyn Read> =
                if is_input { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            io::copy(&mut io::BufReader::with_capacity(1 << 16, Until(pipe)), &mut &*file)?;
            still_open.store(signals::received().is_some(), Ordering::Release);
            main.unpark();
            Ok(())
        });
        self.0.push(Pipe { name, _copy: copy, is_open, copier: Some(copier) });
        Ok(origin)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether all have been copied to their ends.
    pub(super) fn are_closed(&mut self) -> Result<bool> {
        for Pipe { name, copier, .. } in &mut self.0 {
            if let Some(Ok(Err(error))) =
                copier.take_if(|copier| copier.is_finished()).map(JoinHandle::join)
            {
                return Err(failed(name, &error));
            }
        }
        Ok(self.0.iter().all(|pipe| !pipe.is_open.load(Ordering::Acquire)))
    }

    /// Waits until they are closed.
    pub(super) fn finish(&mut self) -> Result<()> {
        while !self.are_closed()? {
            signals::check()?;
            signals::sleep(Instant::now(), Duration::from_millis(5));
        }
        Ok(())
    }
}

/// A pipe that ends at a signal. Its writer has most likely had the signal too, in mid-line.
struct Until(Box<dyn Read>);

impl Read for Until {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if signals::received().is_some() { Ok(0) } else { self.0.read(buffer) }
    }
}
