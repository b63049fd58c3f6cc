//! Events to alerts and on to every kind of report, with what must hold of those.

use std::sync::Arc;
use std::{fs, io};

use airlint::capture::{self, Next, Source};
use airlint::detect::{Alert, Detector, Engine, Model, Observer, Origin, Scored};
use airlint::model::{Checkpoint, fused_scorer};
use airlint::report::explanation::Explanation;
use airlint::report::findings::Findings;
use airlint::report::html::{Capture, Page};
use airlint::report::pseudonym::Pseudonyms;
use airlint::report::{evidence, text};
use airlint::serve::proto;
use airlint::stream::StreamKey;
use airlint::triage::Event;
use airlint::wire::plain;
use serde_json::Value;

use crate::support::scratch;

/// On one thread, so that an input always covers the same code.
pub fn engine(model: Arc<Model>) -> anyhow::Result<Engine> {
    let Checkpoint { architecture, shape, weights, .. } = model.checkpoint();
    let scorer = fused_scorer(architecture, shape, weights, 2048, 1)?;
    Engine::with_scorer(model, scorer)
}

struct Reports {
    findings: Findings,
    page: Page,
    threshold: f32,
}

/// Halfway, a new `engine` takes over, as when a model is swapped.
pub fn check(mut detector: Detector, engine: fn(Arc<Model>) -> anyhow::Result<Engine>, events: &[Event]) {
    let path = scratch("report.html", b"");
    let page = Page::create(path.clone(), &detector).unwrap();
    let mut reports = Reports { findings: Findings::default(), page, threshold: detector.threshold() };
    let source = detector.open(Origin { sensor: "fuzz".into(), site: None, files: vec!["air.pcap".into()] });
    let (early, late) = events.split_at(events.len() / 2);
    early.iter().for_each(|event| detector.push(source, event));
    detector.flush(&mut reports).unwrap();
    detector.swap(engine(detector.model().clone()).unwrap());
    late.iter().for_each(|event| detector.push(source, event));
    detector.close(source, &mut reports).unwrap();

    let Reports { findings, mut page, .. } = reports;
    let alerts = findings.alerts();
    if alerts.is_empty() {
        return;
    }
    alerts.iter().copied().for_each(check_closed);
    page.add(Capture::default(), alerts.iter().map(|&alert| (alert, None)));
    page.write(Vec::new()).unwrap();
    let page = fs::read_to_string(path).unwrap();
    assert_eq!(page.matches("</script").count(), page.matches("<script").count());
    assert_eq!(page.matches("</pre>").count(), alerts.len());
}

fn check_closed(alert: &Alert) {
    assert!(text::alert(alert).contains(alert.cause.name()));
    let mut hidden = alert.clone();
    Pseudonyms::new(b"fuzz").apply(&mut hidden);
    let mut file = capture::open_reader("evidence", io::Cursor::new(evidence::pcapng(&hidden).unwrap())).unwrap();
    let frames = std::iter::from_fn(|| matches!(file.next().unwrap(), Next::Packet(_)).then_some(()));
    assert_eq!(frames.count(), hidden.frames.len());
}

fn is_plain(value: &Value) -> bool {
    match value {
        Value::String(text) => *text == plain(text),
        Value::Array(values) => values.iter().all(is_plain),
        Value::Object(values) => values.values().all(is_plain),
        _ => true,
    }
}

impl Observer for Reports {
    fn alert(&mut self, alert: &Alert) {
        assert!(is_plain(&serde_json::to_value(alert).unwrap()), "{alert:#?}");
        // A number that is not finite does not come back.
        Alert::try_from(&proto::Alert::try_from(alert).unwrap()).unwrap();
        self.findings.alert(alert);
        self.page.alert(alert);
    }

    fn scored(&mut self, scored: &Scored) {
        assert!(scored.score.is_finite());
        if let StreamKey::Station(link) = scored.moment.key
            && scored.moment.opens
        {
            Explanation::of(scored, link.station).unwrap().text(self.threshold);
        }
        self.findings.scored(scored);
        self.page.scored(scored);
    }
}
