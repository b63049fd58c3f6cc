//! Keeps a model from forgetting what a site lacks, by training it on its own episodes beside the site's.

use std::collections::BTreeMap;

use anyhow::Result;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};

use super::Preset;
use super::blur::Blur;
use crate::detect::{Model, token_id};
use crate::model::{Checkpoint, Grammar, Shape, TokenId, Weights, sample};
use crate::stream::Step;
use crate::token::{Habit, Id, Name, Own, Vocabulary};
use crate::triage::Side;
use crate::wire::Field;

/// The thirds of each batch that are rehearsed.
const THIRDS: usize = 2;
/// A longer training repeats its episodes.
const MAX_TOKENS: usize = 2_000_000;
/// Room for the longest EAP join.
const MAX_EPISODE_TOKENS: usize = 1200;
/// The chance that an episode ends after a frame of a join, and after one that comes when the join is over.
const ENDING: (f64, f64) = (0.02, 0.5);
/// A value is one of a field's habits when it was drawn this often, and in this share of its draws.
const HABITUAL: (usize, f64) = (3, 0.005);

pub(super) struct Rehearsal {
    episodes: Vec<Vec<TokenId>>,
    tokens_per_step: usize,
    /// The values that the model takes for a device's own business, each with its kind of moment.
    habits: Vec<(Id, Habit, String)>,
}

impl Rehearsal {
    pub fn new(base: &Model, preset: &Preset, seed: u64) -> Result<Self> {
        let Checkpoint { architecture, shape, weights, .. } = base.checkpoint();
        let tokens_per_step = preset.tokens_per_step * THIRDS / 3;
        let tokens = tokens_per_step.saturating_mul(preset.recipe.steps).min(MAX_TOKENS);
        let (form, mut rng) = (Form::of(base.vocabulary()), Xoshiro256PlusPlus::seed_from_u64(seed));
        let episodes = sample(architecture, shape, weights, &form, tokens, &mut rng)?;
        Ok(Self { habits: form.habits(&episodes), episodes, tokens_per_step })
    }

    pub fn tokens_per_step(&self) -> usize {
        self.tokens_per_step
    }

    /// Or else the site's joins would teach the model that only the site's devices exist.
    pub fn widen(&self, blur: &mut Blur) {
        self.habits.iter().for_each(|(id, habit, step)| blur.admit(*id, *habit, step));
    }

    /// The episodes are not blurred, because the model that drew them has learnt the blurring too.
    pub fn add_to(&self, batch: &mut Vec<Vec<TokenId>>, rng: &mut impl Rng) {
        let mut tokens = 0;
        while let Some(episode) = self.episodes.choose(rng).filter(|_| tokens < self.tokens_per_step) {
            tokens += episode.len();
            batch.push(episode.clone());
        }
    }
}

/// The weights of `base`, for a vocabulary that has grown from its own.
pub(super) fn grow(base: &Model, vocabulary: &Vocabulary, seed: u64) -> Result<Weights> {
    let Checkpoint { architecture, shape, weights, .. } = base.checkpoint();
    let like = |token| token_id(vocabulary.unlearned(id(token)));
    weights.grown(architecture, [shape, &Shape::new(vocabulary.class_counts())], like, seed)
}

fn id(token: TokenId) -> Id {
    Id { field: token.field, class: token.value }
}

/// Where episodes end. Training never shows the model that, and what it draws past an end is noise.
struct Form<'a> {
    vocabulary: &'a Vocabulary,
    names: Vec<Option<Name>>,
}

impl<'a> Form<'a> {
    fn of(vocabulary: &'a Vocabulary) -> Self {
        let fields = (0..=u16::MAX).take(vocabulary.class_counts().len());
        Self { vocabulary, names: fields.map(|field| vocabulary.name(field)).collect() }
    }

    fn is_step(&self, token: TokenId) -> bool {
        self.names[usize::from(token.field)] == Some(Own::Step.into())
    }

    fn habits(&self, episodes: &[Vec<TokenId>]) -> Vec<(Id, Habit, String)> {
        let mut draws = BTreeMap::<(TokenId, u16), BTreeMap<Id, usize>>::new();
        for moment in episodes.iter().flat_map(|episode| episode.chunk_by(|_, &next| !self.is_step(next))) {
            for &token in moment.iter().filter(|_| self.is_step(moment[0])) {
                *draws.entry((moment[0], token.field)).or_default().entry(id(token)).or_default() += 1;
            }
        }
        let mut habits = Vec::new();
        for ((step, _), counts) in draws {
            let (step, all) = (self.vocabulary.label(id(step)), counts.values().sum::<usize>() as f64);
            let habitual = counts.into_iter().filter(|&(_, n)| n >= HABITUAL.0 && n as f64 >= HABITUAL.1 * all);
            habits.extend(habitual.map(|(id, _)| (id, self.vocabulary.habit(id, &step), step.clone())));
        }
        habits
    }
}

impl Grammar for Form<'_> {
    /// An unknown value must stay a surprise.
    fn allows(&self, token: TokenId) -> bool {
        !id(token).is_unknown()
    }

    fn ends(&self, episode: &[TokenId], rng: &mut impl Rng) -> bool {
        let step = || episode.iter().rfind(|&&token| self.is_step(token)).map(|&step| self.vocabulary.label(id(step)));
        let is_after_join = |name: &str| {
            let steps = [Step::Disconnect, Step::Action, Step::Traffic, Step::GroupKey];
            steps.iter().any(|step| [Side::Station, Side::Ap].map(|side| step.name(side)).contains(&name))
        };
        let chance = match episode.last().and_then(|last| self.names[usize::from(last.field)]) {
            _ if episode.len() >= MAX_EPISODE_TOKENS => 1.0,
            // The last fields of a summary, a beacon, a silence and a frame.
            Some(Name::Own(Own::NewBssids)) => 1.0,
            Some(Name::Wire(Field::Ssid)) if step().is_some_and(|step| step == "beacon") => 1.0,
            Some(Name::Own(Own::SilentAwaiting)) => ENDING.1,
            Some(Name::Own(Own::End)) => match step().as_deref() {
                Some("routine") | None => 1.0,
                Some(step) if is_after_join(step) => ENDING.1,
                Some(_) => ENDING.0,
            },
            _ => return false,
        };
        rng.random_bool(chance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_model_rehearses_whole_episodes_of_every_kind_and_nothing_unknown() {
        let (base, mut preset) = (Model::builtin().unwrap(), Preset::named("site").unwrap());
        preset.recipe.steps = 100;
        let (Rehearsal { episodes, .. }, form) =
            (Rehearsal::new(&base, &preset, 0).unwrap(), Form::of(base.vocabulary()));
        assert!(episodes.iter().flatten().all(|&token| !id(token).is_unknown()));
        let steps = |episode: &Vec<TokenId>| {
            let steps = episode.iter().filter(|&&token| form.is_step(token));
            steps.map(|&step| base.vocabulary().label(id(step))).collect::<Vec<_>>().join(" ")
        };
        let stories: Vec<_> = episodes.iter().map(steps).collect();
        for part in ["assoc_response m1 m2 m3 m4", "eap_result m1", "dhcp_reply", "ap_disconnect"] {
            assert!(stories.iter().any(|story| story.contains(part)), "{part}");
        }
        for single in ["beacon", "summary"] {
            let begun: Vec<_> = stories.iter().filter(|story| story.starts_with(single)).collect();
            let ended = begun.iter().filter(|story| **story == single).count();
            assert!(ended * 10 > begun.len() * 9, "{ended} of {} {single} episodes", begun.len());
        }
    }
}
