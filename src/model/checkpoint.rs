//! A model in one safetensors file.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::architecture::MAX_PARAMETERS;
use super::atomic::write_atomically;
use super::bitlinear::Stored;
use super::{Architecture, Array, Shape, Weights};
use crate::wire::plain;

const FORMAT: u64 = 1;
/// All metadata is one JSON text under this key, because safetensors writes several keys in a random order.
const KEY: &str = "airlint";
/// Beside each ternary matrix that is stored in two bits a weight lies a tensor with this after its name.
const MAGNITUDE: &str = ".magnitude";
/// That text begins with this, and then with the CRC-32 of the rest of it and of all tensors, in eight hex digits.
const CHECKSUM: &str = r#"{"checksum":""#;
const MAX_HEADER_BYTES: u64 = 16 << 20;
const MAX_FILE_BYTES: u64 = 4 * MAX_PARAMETERS as u64 + MAX_HEADER_BYTES;

/// `M` is whatever else the model's user keeps with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint<M> {
    pub architecture: Architecture,
    pub shape: Shape,
    pub weights: Weights,
    pub meta: M,
}

#[derive(Serialize, Deserialize)]
struct Header<M> {
    format: u64,
    objective: Objective,
    architecture: Architecture,
    shape: Shape,
    meta: M,
}

/// What a model was trained to do, which decides what can use it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    NextToken,
    Classification,
}

impl<M: Serialize + DeserializeOwned> Checkpoint<M> {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_for(Objective::NextToken, bytes)
    }

    fn from_bytes_for(objective: Objective, bytes: &[u8]) -> Result<Self> {
        let (weights, Header { architecture, shape, meta, .. }) = decode(objective, bytes)?;
        weights.check(&architecture, &shape)?;
        Ok(Self { architecture, shape, weights, meta })
    }

    /// Equal checkpoints give equal bytes, as long as `M` holds no `HashMap`.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_bytes_for(Objective::NextToken)
    }

    pub fn to_bytes_for(&self, objective: Objective) -> Result<Vec<u8>> {
        self.weights.check(&self.architecture, &self.shape)?;
        let (architecture, shape) = (self.architecture.clone(), self.shape.clone());
        encode(&self.weights, &Header { format: FORMAT, objective, architecture, shape, meta: &self.meta })
    }

    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_for(Objective::NextToken, path.as_ref())
    }

    pub fn load_for(objective: Objective, path: &Path) -> Result<Self> {
        let loaded = read(path).and_then(|bytes| Self::from_bytes_for(objective, &bytes));
        loaded.with_context(|| format!("cannot load the model {path:?}"))
    }

    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_for(Objective::NextToken, path.as_ref())
    }

    pub fn save_for(&self, objective: Objective, path: &Path) -> Result<()> {
        self.to_bytes_for(objective)
            .and_then(|bytes| write_atomically(path, &bytes))
            .with_context(|| format!("cannot save the model {path:?}"))
    }
}

impl Objective {
    /// Fails if `path` holds anything that a new checkpoint should not take the place of.
    pub fn may_replace(self, path: &Path) -> Result<()> {
        if path.metadata().is_ok_and(|file| file.len() > 0) {
            let earlier = read(path).and_then(|bytes| decode::<serde::de::IgnoredAny>(self, &bytes));
            earlier.context("only an earlier one of its kind is overwritten: remove this file, or name another")?;
        }
        Ok(())
    }
}

fn encode(weights: &Weights, header: &impl Serialize) -> Result<Vec<u8>> {
    const { assert!(cfg!(target_endian = "little"), "safetensors is little-endian") };
    let stored: Vec<_> = weights.iter().map(|(name, array)| Stored::of(name, array)).collect();
    let mut views = Vec::new();
    for ((name, Array { dims, values }), stored) in weights.iter().zip(&stored) {
        let view = match stored {
            None => TensorView::new(Dtype::F32, dims.clone(), bytemuck::cast_slice(values))?,
            Some(Stored { magnitude, dims, bytes }) => {
                let magnitude = TensorView::new(Dtype::F32, Vec::new(), bytemuck::bytes_of(magnitude))?;
                views.push((format!("{name}{MAGNITUDE}"), magnitude));
                TensorView::new(Dtype::U8, dims.clone(), bytes)?
            }
        };
        views.push((name.into(), view));
    }
    let rest = format!("\",{}", &serde_json::to_string(header)?[1..]);
    let text = format!("{CHECKSUM}{}{rest}", checksum(&rest, &views));
    let bytes = safetensors::serialize(views, Some(HashMap::from([(KEY.into(), text)])))?;
    check_start(&bytes)?;
    Ok(bytes)
}

fn decode<M: DeserializeOwned>(wanted: Objective, bytes: &[u8]) -> Result<(Weights, Header<M>)> {
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    #[derive(Deserialize)]
    struct Purpose {
        objective: Objective,
    }

    check_start(bytes)?;
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(|error| match error {
        SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => {
            anyhow!("it is truncated, or longer than its header says; copy it again")
        }
        error => anyhow!("its safetensors header is damaged ({}); copy it again", printable(error)),
    })?;
    let header = metadata.metadata().as_ref().and_then(|metadata| metadata.get(KEY));
    let header = header.context("it is a safetensors file, but not one made by `airlint train`")?;
    let unreadable = |error| anyhow!("its metadata is unreadable ({}); train it again", printable(error));
    let Version { format } = serde_json::from_str(header).map_err(unreadable)?;
    ensure!(format <= FORMAT, "its format {format} is newer than this program's {FORMAT}; upgrade airlint");
    match serde_json::from_str::<Purpose>(header).map_err(unreadable)?.objective {
        objective if objective == wanted => {}
        Objective::NextToken => bail!("it scores frames and labels none; `airlint teach` makes a classifier"),
        Objective::Classification => bail!("it is a classifier, which goes with --classifier"),
    }
    let sealed = header.strip_prefix(CHECKSUM).and_then(|text| text.split_at_checked(8));
    let header = serde_json::from_str(header).map_err(unreadable)?;
    let file = SafeTensors::deserialize(bytes)?;
    let is_whole = sealed.is_some_and(|(stated, rest)| stated == checksum(rest, &file.tensors()));
    // A fuzzer would never get past it.
    ensure!(is_whole || cfg!(fuzzing), "its checksum is wrong, so it is damaged or half written; copy it again");
    Ok((arrays(&file)?, header))
}

fn checksum(text: &str, tensors: &[(String, TensorView)]) -> String {
    let by_name: BTreeMap<_, _> = tensors.iter().map(|(name, view)| (name, view.data())).collect();
    let mut hasher = crc32fast::Hasher::new();
    [text.as_bytes()].into_iter().chain(by_name.into_values()).for_each(|bytes| hasher.update(bytes));
    format!("{:08x}", hasher.finalize())
}

fn arrays(file: &SafeTensors) -> Result<Weights> {
    let packed = file.iter().filter(|(_, view)| view.dtype() == Dtype::U8);
    let packed = 4 * packed.map(|(_, view)| view.data().len()).sum::<usize>();
    ensure!(packed <= MAX_PARAMETERS, "it has {packed} ternary weights; the limit is {MAX_PARAMETERS}");
    let magnitude = |name| file.tensor(&format!("{name}{MAGNITUDE}")).ok()?.data().try_into().ok();
    let array = |(name, view): (_, TensorView)| {
        let dims = view.shape().into();
        let array = match (view.dtype(), magnitude(name).map(f32::from_le_bytes)) {
            (Dtype::F32, _) => {
                Array { dims, values: view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect() }
            }
            (Dtype::U8, Some(magnitude)) => Stored { magnitude, dims, bytes: view.data().into() }.array(),
            (other, _) => bail!("tensor {name:?} is {other}, not F32"),
        };
        Ok((String::from(name), array))
    };
    file.iter().filter(|(name, _)| !name.ends_with(MAGNITUDE)).map(array).collect()
}

/// A parser's message may quote the file.
fn printable(error: impl ToString) -> String {
    plain(&error.to_string())
}

/// A safetensors file begins with the length of its header, and the header with a brace.
fn check_start(bytes: &[u8]) -> Result<()> {
    let length = bytes.first_chunk().filter(|_| bytes.get(8) == Some(&b'{'));
    let length = u64::from_le_bytes(*length.context("it is not a safetensors file; `airlint train` makes one")?);
    ensure!(length <= MAX_HEADER_BYTES, "its header has {length} bytes; the limit is {MAX_HEADER_BYTES}");
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    ensure!(size <= MAX_FILE_BYTES, "it has {size} bytes; the limit is {MAX_FILE_BYTES}");
    // A large file of another kind is refused before it is read.
    let mut bytes = Vec::new();
    (&file).take(9).read_to_end(&mut bytes)?;
    check_start(&bytes)?;
    bytes.try_reserve_exact(size as usize).map_err(|_| anyhow!("its {size} bytes do not fit in memory"))?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Mamba2Config;

    fn small() -> Checkpoint<String> {
        let config = Mamba2Config { layers: 1, width: 4, expand: 1, state: 2, head: 2, conv: 2, ..Default::default() };
        let (architecture, shape) = (Architecture::Mamba2(config), Shape::new(vec![2, 3]));
        let weights = Weights::random(&architecture, &shape, 1).unwrap();
        Checkpoint { architecture, shape, weights, meta: "note".into() }
    }

    fn refusal(bytes: &[u8]) -> String {
        format!("{:#}", Checkpoint::<String>::from_bytes(bytes).unwrap_err())
    }

    fn edited(edit: impl FnOnce(&mut Value, &mut Vec<(String, Array)>)) -> Vec<u8> {
        let (weights, header) = decode::<String>(Objective::NextToken, &small().to_bytes().unwrap()).unwrap();
        let mut header = serde_json::to_value(header).unwrap();
        let mut arrays = weights.iter().map(|(name, array)| (name.into(), array.clone())).collect();
        edit(&mut header, &mut arrays);
        encode(&arrays.into_iter().collect(), &header).unwrap()
    }

    #[test]
    fn a_saved_model_loads_unchanged_and_a_failed_save_keeps_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.safetensors");
        std::fs::write(&path, "an older file").unwrap();
        small().save(&path).unwrap();
        assert!(Checkpoint { weights: Weights::default(), ..small() }.save(&path).is_err());
        assert_eq!(Checkpoint::load(&path).ok(), Some(small()));
        assert_eq!(std::fs::read(&path).unwrap(), small().to_bytes().unwrap());
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_bad_checkpoint_is_refused_with_the_reason() {
        let huge = json!({
            "backbone": "mamba2", "layers": 64, "width": 4096, "expand": 8, "state": 2, "head": 2, "conv": 2
        });
        let foreign = safetensors::serialize::<&str, TensorView, _>([], None).unwrap();
        for (bytes, reason) in [
            (b"GIF89a, and more".to_vec(), "not a safetensors file"),
            (b"\0\0\0\x7f\0\0\0\0{".to_vec(), "the limit is"),
            (foreign, "not one made by `airlint train`"),
            (edited(|header, _| *header = json!({"format": 2})), "format 2 is newer"),
            (edited(|header, _| header["objective"] = json!("\x1b[2J")), "unknown variant `\u{fffd}[2J`"),
            (small().to_bytes_for(Objective::Classification).unwrap(), "it is a classifier"),
            (edited(|header, _| header["architecture"]["width"] = json!(u64::MAX)), "from 1 to 4096"),
            (edited(|header, _| header["architecture"]["head"] = json!(3)), "must divide"),
            (edited(|header, _| header["architecture"] = huge), "parameters; the limit is"),
            (edited(|header, _| header["shape"] = json!([5, 0])), "a field without classes"),
            (edited(|header, _| header["shape"] = json!([2, 4])), "has shape [5, 4], but the model needs [6, 4]"),
            (edited(|_, arrays| drop(arrays.remove(0))), "\"embedding.field\" is missing"),
            (edited(|_, arrays| arrays.push(("extra".into(), arrays[0].1.clone()))), "\"extra\" is no part"),
            (edited(|_, arrays| arrays[3].1.values[1] = f32::NAN), "NaN or infinity"),
            (edited(|_, arrays| arrays[5].1.values[0] = f32::INFINITY), "NaN or infinity"),
        ] {
            assert!(refusal(&bytes).contains(reason), "{reason}: {}", refusal(&bytes));
        }
    }

    #[test]
    fn every_flipped_bit_is_refused_or_changes_nothing() {
        let bytes = small().to_bytes().unwrap();
        for bit in 0..8 * bytes.len() {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Checkpoint::from_bytes(&damaged).ok().is_none_or(|loaded| loaded == small()), "{bit}");
        }
    }

    #[test]
    fn every_cut_and_every_zeroed_header_byte_is_refused() {
        let bytes = small().to_bytes().unwrap();
        for length in 9..bytes.len() {
            assert!(refusal(&bytes[..length]).contains("truncated"), "{length}");
        }
        for at in 9..8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize {
            let mut damaged = bytes.clone();
            damaged[at] = 0;
            assert!(refusal(&damaged).contains("damaged"), "{at}");
        }
    }
}
