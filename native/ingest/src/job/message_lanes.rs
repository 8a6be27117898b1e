//! The writers of a load of messages, each on a thread of its own.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use arrow_array::ArrayRef;

use crate::messages::{EVERY_WRITER, Router};
use crate::sink::SinkWriter;
use frazil_base::columns::take;
use frazil_base::error::{Error, Result, err};

enum Order {
    Write(Vec<ArrayRef>),
    Flush(SyncSender<Option<Vec<u8>>>),
}

struct Lane {
    orders: SyncSender<Order>,
    /// None once it has been joined.
    thread: Option<JoinHandle<Result<()>>>,
}

pub(super) struct MessageLanes {
    lanes: Vec<Lane>,
    /// Set if several lanes share out the keys. Otherwise they take the batches in turn.
    router: Option<Router>,
    turn: usize,
}

fn serve(mut sink: SinkWriter, orders: Receiver<Order>) -> Result<()> {
    orders.into_iter().try_for_each(|order| match order {
        Order::Write(columns) => sink.write_messages(&columns),
        Order::Flush(reply) => sink.writer.flush().map(|pending| drop(reply.send(pending))),
    })
}

impl Lane {
    fn send(&mut self, order: Order) -> Result<()> {
        self.orders.send(order).map_err(|_| self.failure())
    }

    /// Why the thread has ended.
    fn failure(&mut self) -> Error {
        match self.thread.take().map(JoinHandle::join) {
            Some(Ok(Err(error))) => error,
            _ => err!(Internal, "a writer's thread has ended"),
        }
    }
}

impl MessageLanes {
    pub(super) fn new(writers: Vec<SinkWriter>, router: Option<Router>) -> Self {
        let start = |sink| {
            let (orders, received) = sync_channel(1);
            Lane { orders, thread: Some(std::thread::spawn(move || serve(sink, received))) }
        };
        Self { lanes: writers.into_iter().map(start).collect(), router, turn: 0 }
    }

    pub(super) fn write(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let Some(router) = &mut self.router else {
            self.turn = (self.turn + 1) % self.lanes.len();
            return self.lanes[self.turn].send(Order::Write(columns));
        };
        let mut shares = vec![Vec::new(); self.lanes.len()];
        for (row, route) in (0..).zip(router.route(&columns)?) {
            match route {
                EVERY_WRITER => shares.iter_mut().for_each(|share| share.push(row)),
                _ => shares[route.cast_unsigned() as usize % self.lanes.len()].push(row),
            }
        }
        let mut shares = self.lanes.iter_mut().zip(shares).filter(|(_, rows)| !rows.is_empty());
        shares.try_for_each(|(lane, rows)| lane.send(Order::Write(take(&columns, rows)?)))
    }

    /// Finishes all files, and returns the flush results.
    pub(super) fn flush(&mut self) -> Result<Vec<Vec<u8>>> {
        let ask = |lane: &mut Lane| {
            let (reply, replies) = sync_channel(1);
            lane.send(Order::Flush(reply)).map(|()| replies)
        };
        let replies = self.lanes.iter_mut().map(ask).collect::<Result<Vec<_>>>()?;
        let flushed = self.lanes.iter_mut().zip(replies);
        flushed
            .filter_map(|(lane, reply)| reply.recv().map_err(|_| lane.failure()).transpose())
            .collect()
    }
}

impl Drop for MessageLanes {
    /// Waits for the writers to delete their unfinished files.
    fn drop(&mut self) {
        let threads = Vec::from_iter(self.lanes.drain(..).filter_map(|lane| lane.thread));
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
