//! What the model and the protocol have shown of one station, and when that makes an incident.
//!
//! A surprise during a join waits for the join's outcome. If that is a failure, the surprise is its evidence and not
//! a second alert.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::diagnosis::Diagnosis;
use super::finding::{Context, Finding};
use super::incidents::Incidents;
use super::{Cause, FieldReport, Finder, Judged, Radio, Scored};
use crate::capture::Timestamp;
use crate::stream::{Content, Digest, Failure, Stage, Step};
use crate::token::{Name, Own};
use crate::triage::{Clock, FrameEvent, Hearing, Link, Side};
use crate::wire::{Field, Value};

const MAX_FRAMES: usize = 48;
const MAX_SURPRISES: usize = 8;
/// What surprises the model this soon after a failure belongs to that failure.
const WAKE: Duration = Duration::from_secs(30);

struct Surprise {
    name: Name,
    report: FieldReport,
    stage: Stage,
    first: (u32, Timestamp),
}

#[derive(Default)]
pub(super) struct Watch {
    pub ssid: Option<String>,
    pub stage: Stage,
    pub last_seen: Timestamp,
    /// The highest score that it has reached.
    pub score: f32,
    /// How many frames other than disconnects each [`Side`] has sent.
    spoke: [u8; 2],
    hearing: Hearing,
    /// The latest frames, each with the fields that a failure could cite.
    frames: VecDeque<(Arc<FrameEvent>, Vec<FieldReport>)>,
    surprises: Vec<Surprise>,
    /// The highest score since the station last joined.
    peak: f32,
    failing: Option<(Cause, Clock)>,
}

/// The model's verdict on a moment under the present settings.
pub(super) struct Verdict<'a> {
    pub threshold: f32,
    /// The tokens that pass it, in order.
    pub surprising: Vec<&'a Judged>,
}

impl Watch {
    pub fn observe(
        &mut self,
        link: Link,
        scored: &Scored,
        verdict: &Verdict,
        incidents: &mut Incidents,
        context: &mut Context,
    ) {
        let moment = scored.moment;
        self.record(scored, verdict);
        if let Some(failure) = &moment.outcome.failure {
            let finding = self.failed(link, failure, verdict.threshold);
            self.failing = Some((finding.diagnosis.cause, context.clock));
            incidents.raise(finding, context);
        } else if !moment.pending || self.is_overdue(&moment.content) {
            self.release(link, incidents, context);
        }
        if moment.outcome.joined.is_some() || moment.outcome.addressed {
            incidents.recover(link, self.ssid.as_deref(), moment, context);
            self.peak = 0.0;
        }
    }

    /// Stops waiting for the join's outcome.
    pub fn release(&mut self, link: Link, incidents: &mut Incidents, context: &mut Context) {
        let Some(Surprise { name, report, stage, first }) = self.surprises.first() else { return };
        let finding = self.finding(link, Diagnosis::of_surprise(*name, report), *stage, *first);
        let failing = self.failing.filter(|&(_, at)| context.clock.since(at) <= WAKE);
        if !failing.is_some_and(|(cause, _)| incidents.support(cause, &finding, context)) {
            incidents.raise(finding, context);
        }
    }

    /// A made-up address speaks once, and its AP soon stops answering.
    pub fn is_unproven(&self) -> bool {
        self.spoke[Side::Station as usize] < 2 && self.spoke[Side::Ap as usize] < 3
    }

    /// A wrong field need not wait longer than a silence. An odd step does, because the protocol may yet name it.
    fn is_overdue(&self, content: &Content) -> bool {
        matches!(content, Content::Silence { .. })
            && self.surprises.first().is_some_and(|first| first.name != Name::Own(Own::Step))
    }

    fn record(&mut self, scored: &Scored, verdict: &Verdict) {
        let Scored { moment, tokens, score, model, .. } = *scored;
        let Some(frame) = moment.frame() else { return };
        (self.score, self.peak) = (self.score.max(score), self.peak.max(score));
        let report = |judged: &Judged| judged.report(Some(frame.number), model);
        let citable = tokens.iter().filter(|judged| is_citable(judged.token.name)).map(report);
        if let Content::Frame { from, step, hearing, .. } = &moment.content {
            (self.hearing, self.last_seen) = (hearing.clone(), frame.time);
            self.stage = match (step, moment.outcome.joined) {
                (Step::Disconnect, _) => Stage::Discovery,
                (_, Some(_)) => Stage::Connected,
                _ => moment.stage,
            };
            let spoke = &mut self.spoke[*from as usize];
            *spoke = spoke.saturating_add(u8::from(*step != Step::Disconnect));
            let asked = (*step == Step::Assoc).then(|| Digest::of(frame).ssid()).flatten();
            if let Some(ssid) = asked.or(hearing.ssid.as_deref().filter(|_| self.ssid.is_none())) {
                self.ssid = Some(Value::Text(ssid).to_string());
            }
            if self.frames.len() == MAX_FRAMES {
                self.frames.pop_front();
            }
            self.frames.push_back((frame.clone(), citable.collect()));
        }
        // Retries and waits back up a failure. In a join that does not fail, they are a weak link and no news.
        let counts = |judged: &&&Judged| !judged.token.name.is_tally();
        for judged in verdict.surprising.iter().filter(counts).take(MAX_SURPRISES - self.surprises.len()) {
            let (name, first) = (judged.token.name, (frame.file, frame.time));
            self.surprises.push(Surprise { name, report: report(judged), stage: moment.stage, first });
        }
    }

    fn failed(&mut self, link: Link, failure: &Failure, threshold: f32) -> Finding {
        let Failure { symptom, stage, ref frame, field } = *failure;
        let name = field.map_or(Name::Own(Own::Step), Name::Wire).as_str();
        let judged = self.frames.iter().find(|(heard, _)| Arc::ptr_eq(heard, frame));
        let judged = judged.and_then(|(_, reports)| reports.iter().find(|report| report.name == name)).cloned();
        // The model may not know the field, and the frame may be older than those kept.
        let evidence = judged.unwrap_or_else(|| {
            let seen = field.and_then(|field| Digest::of(frame).get(field).map(|value| value.to_string()));
            let seen = seen.unwrap_or_else(|| "repeated".into());
            FieldReport { frame: Some(frame.number), name: name.into(), seen, loss: 0.0, score: 0.0, expected: vec![] }
        });
        let diagnosis = Diagnosis::of_symptom(symptom, stage.name());
        let mut finding = self.finding(link, diagnosis, stage, (frame.file, frame.time));
        finding.fields.insert(0, evidence);
        finding.finders =
            [Finder::Protocol].into_iter().chain((self.peak >= threshold).then_some(Finder::Model)).collect();
        finding
    }

    fn finding(&mut self, link: Link, diagnosis: Diagnosis, stage: Stage, first: (u32, Timestamp)) -> Finding {
        let channel = self.frames.back().and_then(|(frame, _)| frame.channel);
        Finding {
            subject: link.into(),
            unproven: self.is_unproven(),
            ssid: self.ssid.clone(),
            diagnosis,
            stage,
            first,
            finders: vec![Finder::Model],
            score: self.surprises.iter().map(|surprise| surprise.report.score).fold(self.peak, f32::max),
            radio: Radio::of_link(channel, &self.hearing),
            fields: self.surprises.drain(..).map(|surprise| surprise.report).collect(),
            frames: self.frames.iter().map(|(frame, _)| frame.clone()).collect(),
        }
    }
}

fn is_citable(name: Name) -> bool {
    use Field::*;
    matches!(
        name,
        Name::Own(Own::Step) | Name::Wire(StatusCode | ReasonCode | EapCode | TlsContentType | DhcpMessageType)
    )
}
