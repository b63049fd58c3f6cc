//! Findings in the streams that belong to no station: a BSS, a channel, or routine frames.

use super::diagnosis::Diagnosis;
use super::finding::{Finding, Subject};
use super::watch::Verdict;
use super::{FieldReport, Finder, HeardSides, Judged, Radio, Scored};
use crate::stream::{Content, Digest, Stage, StreamKey};
use crate::token::{Name, Own};
use crate::triage::{FrameEvent, Summary};
use crate::wire::Value;

pub(super) fn finding(scored: &Scored, verdict: &Verdict) -> Option<Finding> {
    let Scored { moment, model, score, .. } = *scored;
    if let Content::Summary(summary) = &moment.content {
        return summary.is_flood().then(|| flood(summary, scored, verdict));
    }
    let (frame, first) = (moment.frame()?, verdict.surprising.first()?);
    let fields: Vec<_> = verdict.surprising.iter().map(|judged| judged.report(Some(frame.number), model)).collect();
    let radio = Radio { channel: frame.channel, ..Radio::default() };
    let (subject, diagnosis, radio) = match moment.key {
        StreamKey::Bss(bssid) => {
            let radio = Radio { ap_dbm: frame.dbm, heard: Some(HeardSides::Ap), ..radio };
            let subject = Subject { bssid: Some(bssid), ..Subject::default() };
            (subject, Diagnosis::of_advert(first.token.name, &fields[0]), radio)
        }
        // To a model that was not trained on routine frames, every one is a surprise.
        _ if !model.vocabulary().knows_step(&[scored.tokens.first()?.token]) => return None,
        _ => {
            let subject = Subject { channel: frame.channel, ..Subject::default() };
            (subject, Diagnosis::of_surprise(first.token.name, &fields[0]), radio)
        }
    };
    Some(Finding {
        subject,
        unproven: false,
        ssid: subject.bssid.and_then(|_| ssid(frame)),
        diagnosis,
        stage: Stage::Discovery,
        first: (frame.file, frame.time),
        finders: vec![Finder::Model],
        score,
        radio,
        fields,
        frames: vec![frame.clone()],
    })
}

pub(super) fn ssid(beacon: &FrameEvent) -> Option<String> {
    Digest::of(beacon).ssid().map(|ssid| Value::Text(ssid).to_string())
}

fn flood(summary: &Summary, scored: &Scored, verdict: &Verdict) -> Finding {
    let frame = summary.first_frame.map(|(_, number)| number);
    let counts = [
        (Own::Disconnects, summary.disconnects, Stage::Connected),
        (Own::Requests, summary.requests, Stage::Authentication),
        (Own::NewBssids, summary.new_bssids, Stage::Discovery),
    ];
    let (own, count, stage) =
        counts.into_iter().fold(counts[0], |most, this| if this.1 > most.1 { this } else { most });
    let judged = scored.tokens.iter().find(|judged| judged.token.name == Name::Own(own));
    let evidence = judged.map(|judged: &Judged| judged.report(frame, scored.model)).unwrap_or_else(|| {
        let (name, seen) = (Name::Own(own).to_string(), count.to_string());
        FieldReport { frame, name, seen, loss: 0.0, score: 0.0, expected: Vec::new() }
    });
    let by_model = (!verdict.surprising.is_empty()).then_some(Finder::Model);
    Finding {
        subject: Subject {
            station: None,
            bssid: summary.bssid,
            channel: summary.channel.filter(|_| summary.bssid.is_none()),
        },
        unproven: false,
        ssid: summary.ssid.as_deref().map(|ssid| Value::Text(ssid).to_string()),
        diagnosis: Diagnosis::of_flood(summary),
        stage,
        first: (summary.first_frame.map_or(0, |(file, _)| file), scored.moment.time),
        finders: by_model.into_iter().chain([Finder::Protocol]).collect(),
        score: scored.score,
        radio: Radio { channel: summary.channel, ..Radio::default() },
        fields: vec![evidence],
        frames: Vec::new(),
    }
}
