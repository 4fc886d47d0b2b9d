use std::path::Path;
use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use casita_core::error::{ErrorKind, Result, Retry};
use casita_core::process::THREAD_STACK_BYTES;
use casita_io::{ImportOptions, Opening, SharedFile, Wave, open_file};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rustix::process::{Resource, Rlimit, setrlimit};

const QUICK_INPUTS: u64 = 400;
const HANG: Duration = Duration::from_secs(60);
/// The cap counts the threads' stacks, of which there are more on a bigger machine.
const MEMORY_CAP: u64 = 4 << 30;

/// Calls `parse` on each seed, which it must accept, and then on mutations, into which `tokens` are mixed.
/// It gets the bytes, and a file that holds them. After a failure, even an abort, that file is left behind.
pub(crate) fn fuzz(
    name: &str,
    seeds: Vec<Vec<u8>>,
    tokens: &[&str],
    parse: impl Fn(&[u8], &Path) -> Result<()> + Send + 'static,
) {
    let setting = |name| env::var(name).ok().map(|value| value.parse::<u64>().expect("a whole number"));
    let deadline =
        setting("CASITA_FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let cap =
        MEMORY_CAP + (casita_core::process::pool().current_num_threads() * 2 * THREAD_STACK_BYTES) as u64;
    setrlimit(Resource::Data, Rlimit { current: Some(cap), maximum: Some(cap) }).unwrap();
    let mut random = StdRng::seed_from_u64(setting("CASITA_FUZZ_SEED").unwrap_or(0));
    let path = env::temp_dir().join(format!("casita-fuzz-{name}-{}", std::process::id()));
    let (inputs, waiting) = mpsc::channel::<Vec<u8>>();
    let (finished, outcomes) = mpsc::channel();
    let file = path.clone();
    let parser = move || waiting.iter().try_for_each(|input| finished.send(parse(&input, &file)));
    thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn(parser).unwrap();

    let attempt = |input: Vec<u8>| {
        fs::write(&path, &input).unwrap();
        inputs.send(input).unwrap();
        let fault = match outcomes.recv_timeout(HANG) {
            Ok(Err(error)) if error.kind == ErrorKind::Internal => error.message,
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => "a hang".to_owned(),
            Err(RecvTimeoutError::Disconnected) => "a panic".to_owned(),
        };
        panic!("{name}: {fault}, on the input in {}", path.display());
    };
    seeds.iter().for_each(|seed| attempt(seed.clone()).expect("a seed is good input"));
    let (mut tried, mut accepted) = (0, 0);
    while deadline.map_or(tried < QUICK_INPUTS, |deadline| Instant::now() < deadline) {
        accepted += u64::from(attempt(mutation(&seeds, tokens, &mut random)).is_ok());
        tried += 1;
    }
    println!("{name}: {tried} inputs, of which {accepted} were accepted");
    fs::remove_file(&path).unwrap();
}

fn mutation(seeds: &[Vec<u8>], tokens: &[&str], random: &mut StdRng) -> Vec<u8> {
    const LONGEST: usize = 4 << 20;
    const EDGES: [u64; 8] = [0, 1, 0x7F, 0xFFFF, 0x7FFF_FFFF, 0xFFFF_FFFF, i64::MAX as u64, u64::MAX];
    let mut input = seeds.choose(random).unwrap().clone();
    // Moving bytes spoils every offset in a binary file, so half of the inputs keep their length.
    let kinds = if random.random() { 3 } else { 9 };
    for _ in 0..random.random_range(1..=4) {
        let at = random.random_range(0..=input.len());
        let end = input.len().min(at + (1 << random.random_range(0..8)));
        let mut overwrite =
            |bytes: &[u8]| input[at..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
        match random.random_range(0..kinds) {
            0 => overwrite(&[random.random()]),
            1 => overwrite(&EDGES.choose(random).unwrap().to_le_bytes()[..1 << random.random_range(0..4)]),
            2 => input[at..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << random.random_range(0..8)),
            3 => drop(input.drain(at..end)),
            4 => input.truncate(at),
            5 => {
                let repeated = input[at..end].repeat(1 << random.random_range(0..13));
                input.splice(at..at, repeated);
            }
            6 => {
                let other = seeds.choose(random).unwrap();
                input.splice(at.., other[random.random_range(0..=other.len())..].iter().copied());
            }
            _ => drop(input.splice(at..at, tokens.choose(random).unwrap_or(&"\0").bytes())),
        }
        input.truncate(LONGEST);
    }
    input
}

/// Beyond not crashing, a reader of text must give one answer however the file is cut into ranges.
pub(crate) fn read_in_any_ranges(path: &Path, options: &ImportOptions, size: usize) -> Result<()> {
    let [whole, cut] = [1 << 24, 8 + size / 3].map(|batch_bytes| {
        let batches = read_file(path, options, batch_bytes)?;
        Ok(batches.first().map(|first| concat_batches(first.schema_ref(), &batches).unwrap()))
    });
    // Where a file has several faults, the ranges may decide which is met first.
    assert_eq!(whole.as_ref().ok(), cut.as_ref().ok());
    whole.map(drop)
}

/// Reads a file as the loader does, up to a number of rows that no honest mutation reaches.
pub(crate) fn read_file(
    path: &Path,
    options: &ImportOptions,
    batch_bytes: usize,
) -> Result<Vec<RecordBatch>> {
    const MOST_ROWS: usize = 5_000_000;
    let mut source = open_file(
        SharedFile::open(path, "fuzzed")?,
        Opening::new(options, &std::env::temp_dir(), &|| Ok(())),
    )?;
    let (mut batches, mut rows) = (Vec::new(), 0);
    while rows < MOST_ROWS {
        let wave = Wave::of_all(&source.schema(), batch_bytes, 3);
        match source.read(&wave) {
            Ok(Some(more)) => {
                rows += more.iter().map(RecordBatch::num_rows).sum::<usize>();
                batches.extend(more);
            }
            Ok(None) => break,
            Err(error) if error.kind == ErrorKind::Retry(Retry::Retype) => {
                source.settle(&|| Ok(()))?;
                (batches, rows) = (Vec::new(), 0);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(batches)
}
