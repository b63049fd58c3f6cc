//! Batches the moments of all streams through the model, so that each token is scored once.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use hashlink::LinkedHashMap;

use super::model::token_id;
use super::{Judged, Model, SourceId, settled};
use crate::model::{Batch, DeviceChoice, Scorer, Scores, Slot, TokenId, scorer};
use crate::stream::{Moment, StreamKey};
use crate::token::{Token, replay};

/// Episodes whose state is kept. One that loses its slot is replayed when it goes on.
const SLOTS: usize = 2048;
/// Moments in one batch. Each may take a slot, and give one back that stays taken until the batch is done.
pub(super) const MAX_BATCH: usize = SLOTS / 4;

type Key = (SourceId, StreamKey);

pub(super) struct Queued {
    pub source: SourceId,
    pub moment: Moment,
    pub tokens: Vec<Token>,
}

/// A model, ready to score.
pub struct Engine {
    model: Arc<Model>,
    scorer: Box<dyn Scorer>,
    /// The one used longest ago is first.
    slots: LinkedHashMap<Key, Slot>,
    free: Vec<Slot>,
    /// The moments so far of each station's open episode.
    episodes: HashMap<Key, Vec<Moment>>,
    batch: Batch,
    scores: Scores,
}

/// One episode's share of a batch.
struct Run {
    slot: Slot,
    fresh: bool,
    tokens: Vec<TokenId>,
}

impl Engine {
    /// Builds the scorer and tries it, so that a model that cannot score is refused here.
    pub fn new(model: Arc<Model>, device: DeviceChoice) -> Result<Engine> {
        let checkpoint = model.checkpoint();
        let scorer =
            scorer(&checkpoint.architecture, &checkpoint.shape, &checkpoint.weights, device.resolve()?, SLOTS)?;
        Self::with_scorer(model, scorer)
    }

    /// `scorer` stands in for the model's network.
    pub fn with_scorer(model: Arc<Model>, mut scorer: Box<dyn Scorer>) -> Result<Engine> {
        let checkpoint = model.checkpoint();
        let (mut batch, mut scores) = (Batch::default(), Scores::default());
        let trial: Vec<_> =
            (0..checkpoint.shape.fields().min(64) as u16).map(|field| TokenId { field, value: 0 }).collect();
        batch.push(Slot(0), true, &trial);
        scorer.score(&batch, f32::INFINITY, &mut scores)?;
        ensure!(scores.losses.iter().all(|loss| loss.total().is_finite()), "the model's losses are not finite numbers");
        let free = (0..SLOTS as u32).rev().map(Slot).collect();
        Ok(Engine { model, scorer, slots: LinkedHashMap::new(), free, episodes: HashMap::new(), batch, scores })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// Takes over the open episodes of `earlier`. Each is replayed when it goes on.
    pub(super) fn succeed(&mut self, earlier: Engine) {
        self.episodes = earlier.episodes;
    }

    pub(super) fn forget(&mut self, source: SourceId) {
        self.episodes.retain(|key, _| key.0 != source);
        self.free.extend(self.slots.iter().filter(|(key, _)| key.0 == source).map(|(_, &slot)| slot));
        self.slots.retain(|key, _| key.0 != source);
    }

    /// The judged tokens of each of at most [`MAX_BATCH`] moments, without those that the model does not know.
    pub(super) fn score(&mut self, queue: &[Queued], explain_above: f32) -> Result<Vec<Vec<Judged>>> {
        let (mut runs, mut running, mut ended) = (Vec::<Run>::new(), HashMap::new(), Vec::new());
        let mut places = Vec::with_capacity(queue.len());
        for Queued { source, moment, tokens } in queue {
            let key = (*source, moment.key);
            if moment.opens || !moment.is_news() {
                self.episodes.remove(&key);
                running.remove(&key);
                ended.extend(self.slots.remove(&key));
            }
            let known = self.known(moment.key, tokens);
            let place = (!known.is_empty()).then(|| {
                let index = *running.entry(key).or_insert_with(|| {
                    runs.push(self.resume(key));
                    runs.len() - 1
                });
                let run = &mut runs[index].tokens;
                run.extend(known.iter().map(|&(_, id)| id));
                (index, run.len() - known.len())
            });
            places.push((place.unwrap_or_default(), known));
            match moment.key {
                StreamKey::Station(_) if tokens.is_empty() => {}
                StreamKey::Station(_) => self.episodes.entry(key).or_default().push(moment.clone()),
                _ => ended.extend(self.slots.remove(&key)),
            }
        }
        self.free.append(&mut ended);

        self.batch.clear();
        let mut starts = Vec::with_capacity(runs.len());
        for run in &runs {
            starts.push(self.batch.tokens().len());
            self.batch.push(run.slot, run.fresh, &run.tokens);
        }
        if !runs.is_empty() {
            self.scorer.score(&self.batch, explain_above, &mut self.scores)?;
        }
        let (calibration, Scores { losses, expectations }) = (self.model.calibration(), &self.scores);
        let judge = |((run, offset), known): ((usize, usize), Vec<(Token, TokenId)>)| {
            let judged = known.into_iter().enumerate().map(|(index, (token, id))| {
                let at = starts[run] + offset + index;
                let loss = settled(id, losses[at]);
                let (score, misplaced) = calibration.score(id, loss);
                let found =
                    (loss.total() >= explain_above).then(|| expectations.binary_search_by_key(&at, |e| e.token));
                let expectation = found.and_then(Result::ok).map(|found| Box::new(expectations[found].clone()));
                Judged { token, id, loss, score, misplaced, expectation }
            });
            judged.collect()
        };
        Ok(places.into_iter().map(judge).collect())
    }

    /// Routine frames are scored only on request, and then whether or not the model was trained on them.
    fn known(&self, stream: StreamKey, tokens: &[Token]) -> Vec<(Token, TokenId)> {
        let vocabulary = self.model.vocabulary();
        if !vocabulary.knows_step(tokens) && !matches!(stream, StreamKey::Routine(_)) {
            return Vec::new();
        }
        tokens.iter().filter_map(|token| Some((*token, token_id(vocabulary.encode(token)?)))).collect()
    }

    fn resume(&mut self, key: Key) -> Run {
        if let Some(&mut slot) = self.slots.to_back(&key) {
            return Run { slot, fresh: false, tokens: Vec::new() };
        }
        let evicted = || self.slots.pop_front().map(|(_, slot)| slot);
        let slot = self.free.pop().or_else(evicted).expect("a batch takes fewer slots than there are");
        self.slots.insert(key, slot);
        let past = replay(self.episodes.get(&key).map_or(&[], Vec::as_slice));
        Run {
            slot,
            fresh: true,
            tokens: past.flat_map(|tokens| self.known(key.1, &tokens)).map(|(_, id)| id).collect(),
        }
    }
}
