//! From a source's packets to its queue: triage, shedding, and the count of every loss.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::newcomers::Newcomers;
use super::{Running, State};
use crate::capture::Packet;
use crate::serve::meters::Dropped;
use crate::triage::{Body, Counts, Event, Triage};

/// Where a source's events wait: for the detector, or for a broker.
pub trait Outlet: Send {
    fn bound(&self) -> Bound;

    /// The weight of all that waits.
    fn load(&self) -> usize;

    fn weight(&self, event: &Event) -> usize;

    fn send(&mut self, events: Vec<Event>);

    fn close(self: Box<Self>, last: State);
}

/// What a source does at this load.
#[derive(Clone, Copy)]
pub enum Bound {
    Wait(usize),
    Shed(usize),
}

pub struct Feed {
    source: Arc<Running>,
    outlet: Box<dyn Outlet>,
    triage: Triage,
    events: Vec<Event>,
    newcomers: Newcomers,
    gate: Gate,
    counted: Counts,
}

impl Feed {
    pub fn new(source: Arc<Running>, outlet: Box<dyn Outlet>) -> Feed {
        let capacity = if let Bound::Shed(capacity) = outlet.bound() { capacity } else { usize::MAX };
        let triage = Triage::new(&source.shared.triage).with_max_strangers(source.shared.max_strangers);
        let gate = Gate { capacity, loss: None };
        Feed {
            source,
            outlet,
            triage,
            events: Vec::new(),
            newcomers: Newcomers::default(),
            gate,
            counted: Counts::default(),
        }
    }

    pub fn packet(&mut self, packet: &Packet) {
        self.triage.packet(packet, &mut self.events);
        self.deliver();
    }

    pub fn idle(&mut self, elapsed: Duration) {
        self.triage.idle(elapsed, &mut self.events);
        self.deliver();
    }

    /// Frames may be missing here, so that a silence or a missing reply proves nothing. `frames` are known to be.
    pub fn gap(&mut self, frames: u64) {
        self.triage.lost(frames, &mut self.events);
        self.deliver();
    }

    /// Brings the metrics up to date. Returns whether a sound frame came since the last call.
    pub fn count(&mut self) -> bool {
        let (new, meters) = (self.triage.counts(), &self.source.lane.meters);
        let old = std::mem::replace(&mut self.counted, new);
        meters.frames.inc_by(new.frames - old.frames);
        meters.folded.inc_by(new.folded - old.folded);
        meters.malformed.inc_by(new.malformed - old.malformed);
        meters.evicted.inc_by(new.evicted - old.evicted);
        meters.dropped(Dropped::Foreign).inc_by(new.foreign - old.foreign);
        meters.dropped(Dropped::Corrupt).inc_by(new.corrupt - old.corrupt);
        meters.dropped(Dropped::Flood).inc_by(new.withheld - old.withheld);
        meters.damaged.set(self.triage.damaged().into());
        new.frames - new.corrupt > old.frames - old.corrupt
    }

    pub fn close(mut self, last: State) {
        self.triage.finish(&mut self.events);
        self.deliver();
        self.count();
        self.outlet.close(last);
    }

    fn deliver(&mut self) {
        if self.events.is_empty() {
            return;
        }
        let (Running { lane, stop, .. }, outlet) = (&*self.source, &mut self.outlet);
        while matches!(outlet.bound(), Bound::Wait(load) if outlet.load() > load) && !stop.is_cancelled() {
            thread::sleep(Duration::from_millis(1));
        }
        let (is_overloaded, mut events) = (outlet.load() >= self.gate.capacity / 2, Vec::new());
        let flood: usize =
            self.events.drain(..).map(|event| self.newcomers.sift(event, is_overloaded, &mut events)).sum();
        lane.meters.dropped(Dropped::Flood).inc_by(flood as u64);
        let events = events.into_iter().map(|event| (outlet.weight(&event), event));
        let admitted = self.gate.admit(events, outlet.load(), |reason| lane.meters.dropped(reason).inc());
        if !admitted.is_empty() {
            outlet.send(admitted);
        }
    }
}

struct Gate {
    capacity: usize,
    /// A loss that the detector must hear of before anything later. It has the clock of the first frame lost.
    loss: Option<Event>,
}

impl Gate {
    /// The second half of the queue is for joins, and for the counts that show a flood: without them it would raise no
    /// alert, and its victims one each.
    fn admit(
        &mut self,
        events: impl Iterator<Item = (usize, Event)>,
        mut load: usize,
        mut shed: impl FnMut(Dropped),
    ) -> Vec<Event> {
        let mut admitted = Vec::new();
        for (weight, event) in events {
            let is_vital = event.is_join() || matches!(&event.body, Body::Summary(summary) if summary.is_flood());
            let room = load + weight <= if is_vital { self.capacity } else { self.capacity / 2 };
            match event.body {
                Body::Loss(frames) => self.lose(&event, frames),
                _ if room => {
                    admitted.extend(self.loss.take().into_iter().chain([event]));
                    load += weight;
                }
                Body::Station { .. } => {
                    shed(Dropped::OverloadJoin);
                    self.lose(&event, 1);
                }
                Body::Beacon { .. } | Body::Routine(_) => shed(Dropped::Overload),
                Body::Heard(_) | Body::Summary(_) | Body::Tick | Body::End => {}
            }
        }
        admitted
    }

    fn lose(&mut self, at: &Event, frames: u64) {
        if let Body::Loss(total) = &mut self.loss.get_or_insert(Event { body: Body::Loss(0), ..*at }).body {
            *total += frames;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::Timestamp;
    use crate::triage::Summary;
    use crate::wire::Mac;
    use crate::wire::build::{self, Pair};

    /// An answered authentication, and a frame of no news.
    fn events() -> (Event, Event) {
        let (mut triage, mut events) = (Triage::new(&crate::triage::Settings { all_frames: true }), Vec::new());
        let pair = Pair { station: Mac([2, 0, 0, 0, 0, 1]), ap: Mac([2, 0, 0, 0, 0, 2]) };
        for (frame, number) in
            [pair.up().auth(0, 1, 0), pair.down().auth(0, 2, 0), build::beacon(pair.ap, "a")].iter().zip(1..)
        {
            let (data, link_type) = (&frame.radiotap(), build::RADIOTAP);
            triage.packet(&Packet { number, time: Timestamp(0), link_type, data, wire_len: data.len() }, &mut events);
        }
        triage.finish(&mut events);
        let find = |wanted: fn(&Event) -> bool| events.iter().find(|event| wanted(event)).unwrap().clone();
        (find(Event::is_join), find(|event| matches!(event.body, Body::Routine(_))))
    }

    #[test]
    fn joins_are_shed_last_and_the_detector_hears_of_it_first() {
        let ((join, routine), mut gate, mut shed) = (events(), Gate { capacity: 10, loss: None }, Vec::new());
        let mut admit =
            |queued| gate.admit([(1, routine.clone()), (1, join.clone())].into_iter(), queued, |why| shed.push(why));
        assert_eq!(admit(4), [routine.clone(), join.clone()]);
        assert_eq!(admit(9), std::slice::from_ref(&join));
        assert_eq!([admit(10), admit(10)], [[], []]);
        assert_eq!(admit(0), [Event { body: Body::Loss(2), ..join }, routine.clone(), join.clone()]);
        use Dropped::*;
        assert_eq!(shed, [Overload, Overload, OverloadJoin, Overload, OverloadJoin]);
    }

    #[test]
    fn a_queue_that_is_half_full_still_takes_the_counts_of_a_flood() {
        let counts = |requests| Event { body: Body::Summary(Summary { requests, ..<_>::default() }), ..events().0 };
        let offered = [Summary::FLOOD - 1, Summary::FLOOD].map(|requests| (1, counts(requests)));
        let admitted = Gate { capacity: 10, loss: None }.admit(offered.into_iter(), 9, drop);
        assert_eq!(admitted, [counts(Summary::FLOOD)]);
    }
}
