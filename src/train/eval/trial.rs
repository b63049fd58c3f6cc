//! What each detector makes of one capture.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Label;
use crate::detect::{self, Alert, Cause, Detector, Finder, Judged, Observer, Origin, ScoreBy, Scored, mean_loss};
use crate::report::findings::Findings;
use crate::stream::StreamKey;
use crate::token::Name;
use crate::triage::{self, Clock};
use crate::wire::Mac;

/// Tokens that are scored together.
const BATCH: usize = 4096;

/// One detector's findings in one capture.
#[derive(Default)]
pub(super) struct Trial {
    /// In order of time.
    pub alarms: Vec<Alarm>,
    pub streams: BTreeMap<StreamKey, Stream>,
}

#[derive(Clone)]
pub(super) struct Alarm {
    pub station: Option<Mac>,
    pub bssid: Option<Mac>,
    /// A score alone names none.
    pub cause: Option<Cause>,
    /// The first field cited, and its frame.
    pub evidence: Option<(Name, Option<u64>)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Stream {
    /// The highest.
    pub score: f32,
    pub prediction: Prediction,
}

/// Sums over tokens, and over the frames among their moments.
#[derive(Clone, Copy, Default)]
pub(super) struct Prediction {
    pub tokens: u64,
    pub top_1: u64,
    pub top_5: u64,
    pub loss: f64,
    pub frames: u64,
    /// Those whose every token was the likeliest.
    pub whole_frames: u64,
    pub frame_loss: f64,
}

/// A detector's incidents, and beside them what its scores alone would raise.
pub(super) struct Witness {
    findings: Findings,
    muted: Vec<Name>,
    pub alone: Alone,
    /// It predicts nothing of its own.
    pub by_mean: Alone,
}

pub(super) struct Alone {
    threshold: f32,
    by: ScoreBy,
    pub trial: Trial,
}

/// Reads `capture` once for all the detectors, and also gives its length.
pub(super) fn hear(
    capture: &Path,
    settings: &triage::Settings,
    detect: &detect::Settings,
    detectors: &mut [Detector],
) -> Result<(Vec<Witness>, Duration)> {
    let mut listeners = Vec::new();
    for detector in detectors {
        let [alone, by_mean] = [detect.score, ScoreBy::FrameMean].map(|by| {
            let threshold = detector.model().calibration().threshold(by, detect.false_alarm_rate);
            Alone { threshold, by, trial: Trial::default() }
        });
        let witness = Witness { findings: Findings::default(), muted: detect.muted_fields(), alone, by_mean };
        listeners.push((detector.open(Origin::default()), detector, witness));
    }
    let mut end = Clock::default();
    triage::read_files(&[capture.into()], settings, |event| {
        end = end.max(event.clock);
        listeners.iter_mut().try_for_each(|(source, detector, witness)| {
            detector.push(*source, &event);
            if detector.pending_tokens() >= BATCH { detector.flush(witness) } else { Ok(()) }
        })
    })?;
    let closed =
        listeners.into_iter().map(|(id, detector, mut witness)| detector.close(id, &mut witness).map(|()| witness));
    Ok((closed.collect::<Result<_>>()?, end.since(Clock::default())))
}

impl Witness {
    /// All its incidents, or those in which `finder` had a part.
    pub fn incidents(&self, finder: Option<Finder>) -> Vec<Alarm> {
        let alerts = self.findings.alerts().into_iter();
        let alarm = |alert: &Alert| Alarm {
            station: alert.station,
            bssid: alert.bssid,
            cause: Some(alert.cause),
            evidence: alert.fields.first().and_then(|field| Some((Name::parse(&field.name)?, field.frame))),
        };
        alerts.filter(|alert| finder.is_none_or(|finder| alert.detected_by.contains(&finder))).map(alarm).collect()
    }
}

impl Observer for Witness {
    fn alert(&mut self, alert: &Alert) {
        self.findings.alert(alert);
    }

    fn scored(&mut self, scored: &Scored) {
        let counted = scored.tokens.iter().filter(|judged| !self.muted.contains(&judged.token.name));
        self.by_mean.hear(scored, mean_loss(counted.flat_map(Judged::pieces).map(|piece| piece.loss)));
        self.alone.hear(scored, scored.score).prediction += Prediction::of_moment(scored);
    }
}

impl Alone {
    fn hear(&mut self, &Scored { moment, tokens, .. }: &Scored, score: f32) -> &mut Stream {
        let stream = self.trial.streams.entry(moment.key).or_default();
        if stream.score < self.threshold && score >= self.threshold {
            let culprit = match self.by {
                ScoreBy::WorstField => tokens.iter().find(|judged| judged.score >= self.threshold),
                ScoreBy::FrameMean => tokens.iter().max_by(|a, b| a.loss.total().total_cmp(&b.loss.total())),
            };
            let evidence = culprit.map(|judged| (judged.token.name, moment.frame().map(|frame| frame.number)));
            let (station, bssid) = addresses(moment.key);
            self.trial.alarms.push(Alarm { station, bssid, cause: None, evidence });
        }
        stream.score = stream.score.max(score);
        stream
    }
}

/// The station and the BSSID.
pub(super) fn addresses(stream: StreamKey) -> (Option<Mac>, Option<Mac>) {
    match stream {
        StreamKey::Station(link) => (Some(link.station), Some(link.bssid)),
        StreamKey::Bss(bssid) => (None, Some(bssid)),
        StreamKey::Channel(_) | StreamKey::Routine(_) => (None, None),
    }
}

impl Trial {
    /// A healthy link answers for its BSS's alarms too. A station's fault may show at any of the BSSs that it tries.
    pub fn alarms_of(&self, label: &Label) -> impl Iterator<Item = &Alarm> {
        self.alarms.iter().filter(move |alarm| {
            let of_bss = alarm.station.is_none() && alarm.bssid == Some(label.bssid);
            concerns(label, (alarm.station, alarm.bssid)) || label.is_healthy() && of_bss
        })
    }

    pub fn streams_of(&self, label: &Label) -> impl Iterator<Item = &Stream> {
        self.streams.iter().filter(|&(&key, _)| concerns(label, addresses(key))).map(|(_, stream)| stream)
    }
}

fn concerns(label: &Label, (station, bssid): (Option<Mac>, Option<Mac>)) -> bool {
    station == label.station && (bssid == Some(label.bssid) || station.is_some() && !label.is_healthy())
}

impl Prediction {
    fn of_moment(Scored { moment, tokens, .. }: &Scored) -> Self {
        let mut sum = Self::default();
        tokens.iter().flat_map(Judged::pieces).for_each(|piece| sum += Self::of(piece));
        match moment.is_frame() && sum.tokens > 0 {
            true => Self { frames: 1, whole_frames: (sum.top_1 == sum.tokens).into(), frame_loss: sum.loss, ..sum },
            false => sum,
        }
    }

    /// A token is among the best `n` when its field is, and its value is for that field.
    fn of(judged: &Judged) -> Self {
        let within = |n| {
            let has = |likeliest: &[(u16, f32)], id| likeliest.iter().take(n).any(|&(other, _)| other == id);
            let expected = judged.expectation.as_ref();
            u64::from(expected.is_some_and(|e| has(&e.fields, judged.id.field) && has(&e.values, judged.id.value)))
        };
        Self { tokens: 1, top_1: within(1), top_5: within(5), loss: judged.loss.total().into(), ..Self::default() }
    }
}

impl std::ops::AddAssign for Prediction {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.top_1 += other.top_1;
        self.top_5 += other.top_5;
        self.loss += other.loss;
        self.frames += other.frames;
        self.whole_frames += other.whole_frames;
        self.frame_loss += other.frame_loss;
    }
}
