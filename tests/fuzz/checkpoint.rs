//! The checkpoint loader, and scoring or labelling with whatever it lets in.
//!
//! An input is a file, whose checksum counts for nothing in a fuzzing build. A change to an architecture or a
//! vocabulary seldom leaves the tensors fitting, so any other input is a recipe for a file whose tensors do.

#![no_main]

mod reports;
mod support;

use std::sync::{Arc, LazyLock};

use airlint::detect::classifier::{Cells, Classifier, Encoding, Frames, Labeller, Line, Owner, Scope, Syllabus};
use airlint::detect::classifier::{Track, Word};
use airlint::detect::{Detector, Meta, Model, Settings};
use airlint::model::{Architecture, Checkpoint, Objective, Shape, Weights};
use airlint::token::Layout;
use airlint::triage::{Body, Event};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

const BACKBONES: [&str; 5] = ["mamba2", "gpt", "transformer_pp", "bitnet", "matmul_free"];
/// Larger models are only slower.
const MAX_PARAMETERS: usize = 20_000;
/// The bytes of a recipe before its JSON: eight of architecture, a stride, and the value of the weights at that stride.
const KNOBS: usize = 13;

static AIR: LazyLock<Vec<Event>> = LazyLock::new(|| {
    let events = support::events(support::in_project(support::REFUSED));
    events.into_iter().filter(|event| matches!(event.body, Body::Station { .. } | Body::End)).collect()
});

libfuzzer_sys::fuzz_target!(init: support::sow(seeds), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let built = if input.get(8) == Some(&b'{') { None } else { build(input) };
    let path = support::scratch("model.safetensors", built.as_deref().unwrap_or(input));
    match Model::load(&path).and_then(|model| reports::engine(Arc::new(model))) {
        Ok(engine) => {
            engine.model().describe();
            return reports::check(Detector::new(engine, Settings::default()), reports::engine, &AIR);
        }
        Err(error) => assert!(!format!("{error:#}").contains(char::is_control), "{error:#}"),
    }
    let Ok(mut classifier) = Classifier::load(&path) else { return };
    let syllabus = classifier.syllabus().clone();
    if let Encoding::Cells(cells) = &syllabus.encoding {
        let line = Line { owner: Owner(1), channel: None, tokens: cells.encoder()(&row()) };
        classifier.search(&Track::new(syllabus.scope, vec![line; 3]), &[0, 1, 2], |read| read()).ok();
    } else {
        static MODEL: LazyLock<Arc<Model>> =
            LazyLock::new(|| Arc::new(Model::new(support::untrained(meta(Layout::Fields))).unwrap()));
        let detector = Detector::new(reports::engine(MODEL.clone()).unwrap(), Settings::default());
        reports::check(detector.labelling(Some(Labeller::load(&path).unwrap())), reports::engine, &AIR);
    }
}

fn build(recipe: &[u8]) -> Option<Vec<u8>> {
    let (&[backbone, layers, width, a, b, c, context, flags, stride, ref value @ ..], json) =
        recipe.split_first_chunk::<KNOBS>()?;
    let (backbone, tied) = (usize::from(backbone) % BACKBONES.len(), flags & 1 != 0);
    let mut architecture = match backbone {
        0 => json!({"expand": c % 8 + 1, "state": a, "head": b, "conv": c / 8 % 8 + 1, "tied": tied}),
        1 => json!({"heads": b, "tied": tied}),
        2 | 3 => json!({"heads": b, "hidden": a}),
        _ => json!({"hidden": a}),
    };
    (architecture["backbone"], architecture["layers"]) = (BACKBONES[backbone].into(), layers.into());
    architecture["width"] = width.into();
    if context > 0 && backbone < 4 {
        architecture["context"] = context.into();
    }
    let architecture = serde_json::from_value(architecture).ok()?;
    let mut file = match flags & 2 {
        0 => untrained(architecture, json, support::shape, Objective::NextToken)?,
        _ => untrained(architecture, json, Syllabus::shape, Objective::Classification)?,
    };
    if stride > 0 {
        let tensors = 8 + u64::from_le_bytes(*file.first_chunk()?) as usize;
        file[tensors..].as_chunks_mut().0.iter_mut().step_by(stride.into()).for_each(|weight| *weight = *value);
    }
    Some(file)
}

fn untrained<M: Serialize + DeserializeOwned>(
    architecture: Architecture,
    json: &[u8],
    shape: fn(&M) -> Shape,
    objective: Objective,
) -> Option<Vec<u8>> {
    let meta = serde_json::from_slice(json).ok()?;
    let shape = shape(&meta);
    architecture.parameters(&shape).ok().filter(|&count| count <= MAX_PARAMETERS)?;
    let weights = Weights::random(&architecture, &shape, 1).unwrap();
    Some(Checkpoint { architecture, shape, weights, meta }.to_bytes_for(objective).unwrap())
}

fn meta(layout: Layout) -> Meta {
    support::meta(layout, &[support::tokenized(&AIR[..2])])
}

fn row() -> [Word; 2] {
    [Word::new("a", "1"), Word::new("b", "2")]
}

fn seeds() -> Vec<Vec<u8>> {
    let moments = Vec::from_iter(support::tokenized(&AIR[..2]).tokens.into_iter().map(|tokens| (tokens, true)));
    let cells = Cells::learn(vec!["a".into(), "b".into()], [&row()[..]; 2].into_iter(), true);
    let syllabi = [Encoding::Frames(Frames::learn(&moments, false)), Encoding::Cells(cells)].map(|encoding| {
        let labels = vec!["healthy".into(), "ap_full".into()];
        (2, json!(Syllabus { labels, encoding, scope: Scope::Station, window: 16, provenance: "fuzz".into() }))
    });
    let metas = [Layout::Fields, Layout::Paper, Layout::Bytes].map(|layout| (0, json!(meta(layout))));
    let mut seeds = Vec::new();
    for (flags, json) in metas.into_iter().chain(syllabi) {
        for backbone in 0..5 {
            let context = if backbone == 0 { 0 } else { 24 };
            let recipe = |stride| {
                let knobs = [backbone, 1, 4, 4, 2, 8, context, flags, stride];
                [&knobs[..], &0.25f32.to_le_bytes(), json.to_string().as_bytes()].concat()
            };
            seeds.extend([recipe(0), build(&recipe(0)).unwrap()]);
            // With all weights equal, ternary ones are saved in two bits.
            let level = Checkpoint::<Meta>::from_bytes(&build(&recipe(1)).unwrap());
            seeds.extend(level.and_then(|checkpoint| checkpoint.to_bytes()));
        }
    }
    seeds
}
