//! An n-gram model: the yardstick that shows what a network adds to counting.
//!
//! It predicts the field and then its value, as the network does, and backs off by Witten-Bell interpolation.

use std::collections::HashMap;

use anyhow::Result;

use super::{Batch, Expectation, Loss, Scorer, Scores, Shape, Slot, TokenId};

/// How many earlier tokens a prediction depends on.
const CONTEXT: usize = 4;

/// The latest token first. `None` lies before the episode's start.
type History = [Option<TokenId>; CONTEXT];
/// The field whose value is asked for (`None` asks for the field), and how much of which history is known.
type Question = (Option<u16>, usize, History);

pub struct Counts {
    shape: Shape,
    /// Each answer seen, and how often.
    answers: HashMap<Question, HashMap<u16, u64>>,
    histories: HashMap<Slot, History>,
}

impl Counts {
    pub fn fit(shape: Shape, episodes: impl Iterator<Item = Vec<TokenId>>) -> Result<Self> {
        let mut grams = HashMap::<_, u64>::new();
        for episode in episodes {
            shape.check(&episode)?;
            let mut history = History::default();
            for token in episode {
                *grams.entry((history, token)).or_default() += 1;
                remember(&mut history, token);
            }
        }
        let mut answers = HashMap::<_, HashMap<_, _>>::new();
        for ((history, token), count) in grams {
            for (about, answer) in [(None, token.field), (Some(token.field), token.value)] {
                for question in questions(about, history) {
                    *answers.entry(question).or_default().entry(answer).or_default() += count;
                }
            }
        }
        Ok(Self { shape, answers, histories: HashMap::new() })
    }

    /// The log-probability of each field, or of each class of the field `about`.
    fn odds(&self, about: Option<u16>, history: History) -> Vec<f32> {
        let choices = about.map_or(self.shape.fields(), |field| self.shape.span(field).len());
        let mut odds = vec![1.0 / choices as f64; choices];
        for seen in questions(about, history).map_while(|question| self.answers.get(&question)) {
            let total = (seen.values().sum::<u64>() + seen.len() as u64) as f64;
            odds.iter_mut().for_each(|p| *p *= seen.len() as f64 / total);
            seen.iter().for_each(|(&answer, &count)| odds[usize::from(answer)] += count as f64 / total);
        }
        odds.into_iter().map(|p| p.ln() as f32).collect()
    }
}

impl Scorer for Counts {
    fn score(&mut self, batch: &Batch, explain_above: f32, out: &mut Scores) -> Result<()> {
        batch.check(&self.shape, usize::MAX)?;
        out.reset(0);
        for run in batch.runs() {
            let mut history = self.histories.remove(&run.slot).filter(|_| !run.fresh).unwrap_or_default();
            for &token in &batch.tokens()[run.start..][..run.len] {
                let (fields, values) = (self.odds(None, history), self.odds(Some(token.field), history));
                let loss = Loss { field: -fields[usize::from(token.field)], value: -values[usize::from(token.value)] };
                if loss.total() >= explain_above {
                    out.expectations.push(Expectation::new(out.losses.len(), &fields, &values));
                }
                out.losses.push(loss);
                remember(&mut history, token);
            }
            self.histories.insert(run.slot, history);
        }
        Ok(())
    }
}

/// With none of the history at first, and then ever more of it.
fn questions(about: Option<u16>, history: History) -> impl Iterator<Item = Question> {
    (0..=CONTEXT).map(move |known| (about, known, std::array::from_fn(|back| history[back].filter(|_| back < known))))
}

fn remember(history: &mut History, token: TokenId) {
    history.rotate_right(1);
    history[0] = Some(token);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_interpolates_counts_and_carries_a_stream_from_batch_to_batch() {
        let episode = |values: [u16; 2]| values.map(|value| TokenId { field: 0, value }).to_vec();
        let mut counts = Counts::fit(Shape::new(vec![3]), [episode([0, 1]), episode([0, 1])].into_iter()).unwrap();
        let mut p = |fresh, value| {
            let (mut batch, mut scores) = (Batch::default(), Scores::default());
            batch.push(Slot(7), fresh, &[TokenId { field: 0, value }]);
            counts.score(&batch, f32::INFINITY, &mut scores).unwrap();
            (-scores.losses[0].total()).exp()
        };
        // Without a history, 4 counts of 2 kinds leave 2/6 to the even odds. Each of the 4 histories then leaves 1/3.
        let (seen, unseen) = (2.0 / 6.0 + 1.0 / 9.0, 1.0 / 9.0);
        let sure = 1.0 - (1.0 - seen) / 81.0;
        for (fresh, value, expected) in
            [(true, 0, sure), (false, 1, sure), (true, 1, seen / 81.0), (true, 2, unseen / 81.0), (false, 0, seen)]
        {
            assert!((p(fresh, value) - expected).abs() < 1e-6, "{fresh} {value}");
        }
    }
}
