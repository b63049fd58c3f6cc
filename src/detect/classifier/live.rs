//! Labels for alerts: the latest window of each station or channel is kept, and read when an alert asks.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Result, ensure};
use hashlink::LruCache;

use super::window::Lane;
use super::{Classification, Classifier, Encoding, Line, Owner, Syllabus};
use crate::detect::SourceId;
use crate::stream::Moment;
use crate::token::Token;
use crate::wire::Mac;

/// For all sources. The one heard longest ago is forgotten.
const MAX_LANES: usize = 16_384;

pub struct Labeller {
    classifier: Classifier,
    lanes: LruCache<(SourceId, Lane), Recent>,
}

#[derive(Default)]
struct Recent {
    lines: VecDeque<Line>,
    tokens: usize,
}

impl Labeller {
    pub fn load(path: &Path) -> Result<Labeller> {
        let classifier = Classifier::load(path)?;
        let reads_frames = matches!(classifier.syllabus().encoding, Encoding::Frames(_));
        ensure!(reads_frames, "{path:?} was taught on tables, so it cannot label alerts; teach one on captures");
        Ok(Labeller { classifier, lanes: LruCache::new(MAX_LANES) })
    }

    /// Takes over what `earlier` has heard, if that reads it alike.
    pub(in crate::detect) fn succeed(&mut self, earlier: Labeller) {
        let [new, old] = [&*self, &earlier].map(|labeller| labeller.classifier.syllabus());
        if new.encoding == old.encoding {
            self.lanes = earlier.lanes;
        }
    }

    pub(in crate::detect) fn hear(&mut self, source: SourceId, moment: &Moment, tokens: &[Token]) {
        let Syllabus { encoding: Encoding::Frames(frames), scope, window, .. } = self.classifier.syllabus() else {
            return;
        };
        let Some(line) = frames.line(moment, tokens, |_, id| id) else { return };
        let key = (source, scope.lane(line.owner, line.channel));
        let mut recent = self.lanes.remove(&key).unwrap_or_default();
        recent.tokens += line.tokens.len();
        recent.lines.push_back(line);
        while let Some(oldest) = recent.lines.pop_front_if(|oldest| recent.tokens - oldest.tokens.len() >= *window) {
            recent.tokens -= oldest.tokens.len();
        }
        self.lanes.insert(key, recent);
    }

    /// For the window that ends with the station's latest frame or silence.
    pub(in crate::detect) fn label(
        &mut self,
        source: SourceId,
        station: Mac,
        channel: Option<u8>,
    ) -> Option<Classification> {
        let owner = Owner::from(station);
        let recent = self.lanes.peek(&(source, self.classifier.syllabus().scope.lane(owner, channel)))?;
        let (window, lines) =
            self.classifier.layout.write(recent.lines.iter().rev().skip_while(|line| line.owner != owner));
        // An alert is worth more than its label.
        let warn = |error: &_| tracing::warn!("the classifier failed: {error:#}");
        (lines > 0).then(|| self.classifier.answer(&window).inspect_err(warn).ok())?
    }
}
