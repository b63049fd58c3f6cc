//! The same air gives the same alerts, whatever file, header, tunnel or driver it came through.

mod container;
mod habit;
mod header;

use std::collections::BTreeMap;
use std::path::Path;

use airlint::capture::Timestamp;
use airlint::detect::{Alert, Cause, Detector, Observer, Scored, State};
use airlint::stream::StreamKey;
use airlint::triage::{Counts, Settings};
use airlint::wire::Field;
use airlint::wire::build::Draft;
use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use self::container::Container;
use self::habit::{Habit, Heard, SET_BACK};
use self::header::Header;
use super::generality::edit::Place;
use super::run::{detector, mpdu, packets_of, recorded};
use crate::capture::Owned;

const ODD_FIELDS: [Field; 4] = [Field::KeyInstall, Field::KeyAck, Field::AuthSequence, Field::KeyLength];

/// The lab's recordings, then some of the healthy ones with one odd field.
fn airs(rng: &mut StdRng) -> Vec<(String, Vec<Heard>)> {
    let load = |file: &Path| (file.file_name().unwrap().display().to_string(), packets_of(file));
    let mut captures = Vec::from_iter(recorded("check").iter().map(|file| load(file)));
    for (file, field) in recorded("check/healthy").iter().step_by(3).zip(ODD_FIELDS.iter().cycle()) {
        let (name, mut packets) = load(file);
        let place = packets.iter().flat_map(Place::all).find(|place| place.field == *field);
        if let Some((_, edited)) = place.and_then(|place| place.values(rng).next()) {
            let index = edited.number as usize - 1;
            packets[index] = edited;
            captures.push((format!("{name} with an odd {field}"), packets));
        }
    }
    let hear =
        |packet: &Owned| Heard::new(packet.number, packet.time, Draft(mpdu(packet).unwrap().frame.bytes().into()));
    captures.into_iter().map(|(name, packets)| (name, packets.iter().map(hear).collect())).collect()
}

/// One way to deliver a capture.
#[derive(Debug)]
struct Recipe {
    container: Container,
    /// Each packet has one of these.
    headers: Vec<Header>,
    habits: Vec<Habit>,
}

impl Recipe {
    fn plain() -> Recipe {
        Recipe { container: Container::ALL[0], headers: vec![Header::all().remove(0)], habits: vec![] }
    }

    /// It takes the headers that were `tried` least, because some go with few habits.
    fn random(air: &[Heard], tried: &BTreeMap<String, usize>, rng: &mut StdRng) -> Recipe {
        let (container, mut habits) = (*Container::ALL.choose(rng).unwrap(), Vec::new());
        for habit in Habit::ALL {
            if rng.random_bool(0.25) && habits.iter().all(|&other| habit.goes_with(other)) {
                habits.push(habit);
            }
        }
        let mut headers = Header::all();
        headers.retain(|header| header.carries(air, &habits));
        headers.shuffle(rng);
        headers.sort_by_cached_key(|header| tried.get(&format!("{header:?}")).copied().unwrap_or_default());
        headers.truncate(if container.mixes_links() { rng.random_range(1..=3) } else { 1 });
        Recipe { container, headers, habits }
    }

    /// Also names the parts of the recipe that found something to change.
    fn scan(&self, air: &[Heard], detector: &mut Detector, rng: &mut StdRng) -> (Answer, Vec<String>) {
        let (mut air, mut used) = (air.to_vec(), vec![format!("{:?}", self.container)]);
        for habit in &self.habits {
            let before = air.clone();
            habit.apply(&mut air, rng);
            used.extend((air != before).then(|| format!("{habit:?}")));
        }
        used.extend(self.headers.iter().map(|header| format!("{header:?}")));
        let packets = Vec::from_iter(air.iter().map(|heard| self.headers.choose(rng).unwrap().wrap(heard)));
        let (file, mut answer) = (tempfile::NamedTempFile::new().unwrap(), Answer::default());
        std::fs::write(&file, self.container.write(&packets, rng)).unwrap();
        answer.counts = detector.scan(&[file.path().into()], &Settings::default(), &mut answer).unwrap().counts;
        answer.trace_to(&air);
        (answer, used)
    }

    /// What an answer must have in common with the plain one, a line for each alert and score.
    fn essence(&self, answer: &Answer) -> Vec<String> {
        let has = |habit| self.habits.contains(&habit);
        let exact = self.habits.iter().all(|habit| habit.keeps_tokens());
        let alerts = answer.alerts.iter().map(|alert| {
            let mut alert = Alert { id: String::new(), file: None, frames: vec![], ..alert.clone() };
            (alert.radio.channel, alert.radio.station_dbm, alert.radio.ap_dbm) = Default::default();
            alert.last_time = if has(Habit::ClockSetBack) { alert.time } else { alert.last_time };
            if !exact {
                let first = &alert.fields[0];
                let Alert { time, station, bssid, cause, stage, severity, count, recovered, .. } = alert;
                let verdict = (time, station, bssid, cause, stage, severity, count, recovered);
                return format!("{verdict:?} {} = {} in {:?}", first.name, first.seen, first.frame);
            }
            serde_json::to_string(&alert).unwrap()
        });
        let scores = answer.scores.iter().filter(|_| exact).map(|(frame, score)| format!("frame {frame}: {score}"));
        alerts.chain(scores).collect()
    }

    /// That each packet was taken for what it is.
    fn check_reading(&self, answer: &Answer, plain: &Answer) -> Result<()> {
        let (has, counts) = (|habit| self.habits.contains(&habit), answer.counts);
        let has_noise = has(Habit::FlaggedNoise) || has(Habit::UnflaggedNoise);
        let has_copies = has(Habit::SecondRadio) && !plain.scores.is_empty();
        ensure!((counts.corrupt > 0) == has_noise, "corrupt: {counts:?}");
        ensure!((counts.folded > plain.counts.folded) == has_copies, "folded: {counts:?}");
        ensure!((counts.foreign > 0) == self.container.mixes_links(), "foreign: {counts:?}");
        ensure!(counts.malformed == plain.counts.malformed, "malformed: {counts:?}");
        for radio in answer.alerts.iter().map(|alert| &alert.radio) {
            let mut said = self.headers.iter().map(Header::radio);
            let has_channel = said.clone().any(|said| said.channel() == radio.channel);
            ensure!(has_channel && said.any(|said| said.dbm == radio.ap_dbm), "{radio:?}");
        }
        Ok(())
    }

    fn compare(&self, answer: &Answer, plain: &Answer) -> Result<()> {
        let [expected, got] = [plain, answer].map(|answer| self.essence(answer));
        for at in 0..expected.len().max(got.len()) {
            ensure!(expected.get(at) == got.get(at), "was {:?}\n  now {:?}", expected.get(at), got.get(at));
        }
        self.check_reading(answer, plain)
    }
}

#[derive(Default)]
struct Answer {
    alerts: Vec<Alert>,
    /// Of each station's frames and silences, with the frame's number. These make a healthy capture tell too.
    scores: Vec<(u64, f32)>,
    counts: Counts,
}

impl Observer for Answer {
    fn alert(&mut self, alert: &Alert) {
        self.alerts.extend((alert.state == State::Closed).then(|| alert.clone()));
    }

    fn scored(&mut self, Scored { moment, tokens, .. }: &Scored) {
        if let (StreamKey::Station(_), Some(frame)) = (moment.key, moment.frame()) {
            self.scores.push((frame.number, tokens.iter().map(|judged| judged.loss.total()).sum()));
        }
    }
}

impl Answer {
    /// Gives frames the numbers, and alerts the times, of the recording.
    fn trace_to(&mut self, air: &[Heard]) {
        let original = |number: u64| air[number as usize - 1].original;
        self.scores.iter_mut().for_each(|(frame, _)| *frame = original(*frame));
        for alert in &mut self.alerts {
            alert.fields.iter_mut().for_each(|field| field.frame = field.frame.map(original));
            if air[0].time.since(alert.time) > SET_BACK / 2 {
                alert.time = alert.time + SET_BACK;
            }
        }
        self.alerts.sort_by_key(|alert| -> (Timestamp, _, _) { (alert.time, alert.station, alert.cause) });
    }
}

fn check(seed: u64, rounds: usize) {
    let (mut detector, mut rng) = (detector(), StdRng::seed_from_u64(seed));
    let (mut tried, mut causes, mut complaints) = (BTreeMap::<_, usize>::new(), Vec::new(), Vec::new());
    let airs = airs(&mut rng);
    for (name, air) in &airs {
        let (plain, _) = Recipe::plain().scan(air, &mut detector, &mut rng);
        causes.extend(plain.alerts.iter().map(|alert| alert.cause));
        for _ in 0..rounds {
            let recipe = Recipe::random(air, &tried, &mut rng);
            let (answer, used) = recipe.scan(air, &mut detector, &mut rng);
            complaints.extend(recipe.compare(&answer, &plain).err().map(|why| format!("{name}: {recipe:?}\n  {why}")));
            used.into_iter().for_each(|part| *tried.entry(part).or_default() += usize::from(!plain.alerts.is_empty()));
        }
    }
    assert!(
        complaints.is_empty(),
        "{} of {} differ:\n{}",
        complaints.len(),
        airs.len() * rounds,
        complaints.join("\n")
    );

    eprintln!("{} captures, {rounds} recipes each. With alerts at stake: {tried:?}", airs.len());
    assert_eq!(
        tried.values().filter(|&&runs| runs >= 3).count(),
        Container::ALL.len() + Header::all().len() + Habit::ALL.len()
    );
    assert!(causes.iter().filter(|&&cause| cause == Cause::Unexpected).count() >= 10, "too few odd fields show");
}

#[test]
fn however_it_is_wrapped() {
    check(1, 3);
}

#[test]
#[ignore = "takes two minutes: make test-slow"]
fn however_it_is_wrapped_in_many_more_ways() {
    check(2, 40);
}
