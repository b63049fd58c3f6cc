//! Batches the moments of all streams through the model, so that each token is scored once.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use hashlink::LinkedHashMap;

use super::model::token_id;
use super::{Judged, Model, SourceId, loss_of};
use crate::model::{Batch, DeviceChoice, Scorer, Scores, Slot, TokenId, scorer};
use crate::stream::{Moment, StreamKey};
use crate::token::{Input, Token, replay};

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
            let known = self.model.encoder().encode(moment, self.past(key), tokens);
            let place = (!known.is_empty()).then(|| {
                let index = *running.entry(key).or_insert_with(|| {
                    runs.push(self.resume(key));
                    runs.len() - 1
                });
                let run = &mut runs[index].tokens;
                run.extend(known.iter().map(|input| token_id(input.id)));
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
        let judge = |((run, offset), known): ((usize, usize), Vec<Input>)| {
            let mut fields = Vec::<Judged>::with_capacity(known.len());
            for (input, at) in known.into_iter().zip(starts.get(run).map_or(0, |start| start + offset)..) {
                let (token, id, loss) = (input.token, token_id(input.id), loss_of(&input, losses[at]));
                let (score, misplaced) = calibration.score(token_id(input.calibrated), loss);
                let found =
                    (loss.total() >= explain_above).then(|| expectations.binary_search_by_key(&at, |e| e.token));
                let expectation = found.and_then(Result::ok).map(|found| Box::new(expectations[found].clone()));
                let judged = Judged { token, id, loss, score, misplaced, expectation, others: Vec::new() };
                match fields.last_mut() {
                    Some(field) if input.continues => field.absorb(judged),
                    _ => fields.push(judged),
                }
            }
            fields
        };
        Ok(places.into_iter().map(judge).collect())
    }

    fn past(&self, key: Key) -> &[Moment] {
        self.episodes.get(&key).map_or(&[], Vec::as_slice)
    }

    fn resume(&mut self, key: Key) -> Run {
        if let Some(&mut slot) = self.slots.to_back(&key) {
            return Run { slot, fresh: false, tokens: Vec::new() };
        }
        let evicted = || self.slots.pop_front().map(|(_, slot)| slot);
        let slot = self.free.pop().or_else(evicted).expect("a batch takes fewer slots than there are");
        self.slots.insert(key, slot);
        let (past, encoder) = (self.past(key), self.model.encoder());
        let inputs = replay(past).enumerate().flat_map(|(at, tokens)| encoder.encode(&past[at], &past[..at], &tokens));
        Run { slot, fresh: true, tokens: inputs.map(|input| token_id(input.id)).collect() }
    }
}
