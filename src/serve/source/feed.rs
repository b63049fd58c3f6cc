//! From a source's packets to the detector's queue: triage, shedding, and the count of every loss.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use super::{Lane, State};
use crate::capture::Packet;
use crate::serve::detection::{Detection, Message};
use crate::serve::metrics::Dropped;
use crate::triage::{self, Body, Counts, Event, Triage};

/// A source that can wait keeps its queue this short, so that it does not delay those that cannot.
const WAITING_QUEUE: usize = 256;

pub struct Feed {
    lane: Arc<Lane>,
    detection: Detection,
    triage: Triage,
    events: Vec<Event>,
    gate: Gate,
    counted: Counts,
}

impl Feed {
    pub fn open(lane: Arc<Lane>, detection: Detection, triage: &triage::Settings, capacity: usize) -> Feed {
        detection.send(Message::Open(lane.clone(), lane.settings.origin()));
        let gate = Gate { capacity: if lane.settings.input.waits() { usize::MAX } else { capacity }, loss: None };
        Feed { lane, detection, triage: Triage::new(triage), events: Vec::new(), gate, counted: Counts::default() }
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
        let (new, meters) = (self.triage.counts(), &self.lane.meters);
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
        self.detection.send(Message::Close(self.lane, last));
    }

    fn deliver(&mut self) {
        if self.events.is_empty() {
            return;
        }
        let lane = &self.lane;
        while lane.settings.input.waits() && lane.queued.load(Relaxed) > WAITING_QUEUE && !lane.stop.is_cancelled() {
            thread::sleep(Duration::from_millis(1));
        }
        let shed = |reason| lane.meters.dropped(reason).inc();
        let admitted = self.gate.admit(self.events.drain(..), lane.queued.load(Relaxed), shed);
        if !admitted.is_empty() {
            lane.queued.fetch_add(admitted.len(), Relaxed);
            self.detection.send(Message::Events(lane.clone(), admitted, Instant::now()));
        }
    }
}

struct Gate {
    capacity: usize,
    /// A loss that the detector must hear of before anything later. It has the clock of the first frame lost.
    loss: Option<Event>,
}

impl Gate {
    /// The second half of the queue is for joins alone.
    fn admit(
        &mut self,
        events: impl Iterator<Item = Event>,
        queued: usize,
        mut shed: impl FnMut(Dropped),
    ) -> Vec<Event> {
        let mut admitted = Vec::new();
        for event in events {
            let room = queued + admitted.len() < if event.is_join() { self.capacity } else { self.capacity / 2 };
            match event.body {
                Body::Loss(frames) => self.lose(&event, frames),
                _ if room => admitted.extend(self.loss.take().into_iter().chain([event])),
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
    use crate::wire::Mac;
    use crate::wire::build::{self, Pair};

    /// An answered authentication, and a frame of no news.
    fn events() -> (Event, Event) {
        let (mut triage, mut events) = (Triage::new(&triage::Settings { all_frames: true }), Vec::new());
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
        let mut admit = |queued| gate.admit([routine.clone(), join.clone()].into_iter(), queued, |why| shed.push(why));
        assert_eq!(admit(4), [routine.clone(), join.clone()]);
        assert_eq!(admit(9), std::slice::from_ref(&join));
        assert_eq!([admit(10), admit(10)], [[], []]);
        assert_eq!(admit(0), [Event { body: Body::Loss(2), ..join }, routine.clone(), join.clone()]);
        use Dropped::*;
        assert_eq!(shed, [Overload, Overload, OverloadJoin, Overload, OverloadJoin]);
    }
}
