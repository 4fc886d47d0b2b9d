//! Many files of a directory that every worker mounts. Each worker reads a run of them, so no row passes the controller.

use std::collections::HashMap;
use std::path::PathBuf;

use casita_core::error::{Error, Result};
use casita_core::table::Block;
use casita_engine::Context;
use casita_engine::connector::{LoadRequest, Splits};
use casita_engine::ops::{LoadPlan, Subset};
use casita_io::files::{Disk, Files, Listing, Place, Shape, survey};
use casita_io::{ImportOptions, Source, widths};
use casita_worker::{Sink, Target, Task, Worker};
use serde::{Deserialize, Serialize};

use super::paths::path_in;

/// One worker's files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Share {
    listing: Listing,
    paths: HashMap<String, PathBuf>,
    /// As JSON, since a message cannot hold a list or a map in the same place.
    options: String,
}

impl Share {
    fn options(&self) -> Result<ImportOptions> {
        serde_json::from_str(&self.options).map_err(Error::internal)
    }

    fn place<'a>(&'a self, tick: impl Fn() -> Result<()> + Send + 'a) -> impl Place + 'a {
        let locate =
            |name: &str| self.paths.get(name).cloned().ok_or_else(|| Error::internal("a file has no path"));
        Disk { locate, tick }
    }

    fn open<'a>(
        &'a self,
        shape: Shape,
        tick: impl Fn() -> Result<()> + Send + 'a,
    ) -> Result<Box<dyn Source + 'a>> {
        let (place, options) = (Box::new(self.place(tick)), self.options()?);
        let files = Files::open(place, self.listing.clone(), &options, &std::env::temp_dir(), Some(shape))?;
        widths::apply(Box::new(files), &options)
    }
}

/// `None` where the controller is better placed to read them.
pub(super) fn splits<'a>(
    cx: &'a Context,
    request: &'a LoadRequest,
    listing: &Listing,
) -> Result<Option<Splits<'a>>> {
    let workers = cx.workers.live()?;
    if cx.workers.resources().share_process
        || listing.files.len() < workers.len()
        || request.options.bad_rows.is_some()
    {
        return Ok(None);
    }
    let total = listing.files.iter().map(|file| file.size).sum::<u64>().max(1) as f64;
    let (mut places, mut before) = (vec![Vec::new(); workers.len()], 0);
    for (at, file) in (0..).zip(&listing.files) {
        let middle = (before + file.size / 2) as f64 / total;
        places[((middle * workers.len() as f64) as usize).min(workers.len() - 1)].push(at);
        before += file.size;
    }
    let options = serde_json::to_string(request.options).map_err(Error::internal)?;
    let share = |places: &[u32]| {
        let mut listing = listing.pick(places)?;
        listing.notes.clear();
        let paths = listing
            .files
            .iter()
            .map(|file| Ok((file.name.clone(), path_in(cx, request.caslib, &file.name)?)));
        Ok::<_, Error>(Share { paths: paths.collect::<Result<_>>()?, listing, options: options.clone() })
    };
    let shares = workers.iter().zip(&places).filter(|(_, places)| !places.is_empty());
    let shares = shares.map(|(&worker, places)| Ok((worker, share(places)?))).collect::<Result<Vec<_>>>()?;
    let mut shape = Shape::default();
    let surveys = shares.iter().map(|(worker, share)| (*worker, SurveyFiles(share.clone())));
    cx.workers.run(surveys.collect())?.into_iter().try_for_each(|later| shape.merge(later))?;
    let schema = request.subset.schema(&shares[0].1.open(shape.clone(), || Ok(()))?.schema())?;
    let bytes = |share: &Share| share.listing.files.iter().map(|file| file.size).sum::<u64>() as f64;
    let balance = shares.iter().any(|(_, share)| bytes(share) > 1.25 * total / workers.len() as f64);
    listing.notes.iter().for_each(|note| cx.report.note(note));
    let read = move |target: &Target| {
        let task = |(lane, (worker, share))| {
            (
                worker,
                LoadFiles {
                    share,
                    shape: shape.clone(),
                    subset: request.subset.clone(),
                    target: target.clone(),
                    lane,
                },
            )
        };
        let (blocks, notes): (Vec<_>, Vec<_>) =
            cx.workers.run((0..).zip(shares).map(task).collect())?.into_iter().unzip();
        notes.into_iter().flatten().for_each(|note| cx.report.note(note));
        Ok(blocks.concat())
    };
    let modified = listing.modified();
    Ok(Some(Splits { schema, saved: None, modified, balance, read: Box::new(read) }))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SurveyFiles(Share);

impl Task for SurveyFiles {
    const NAME: &str = "SurveyFiles";
    type Output = Shape;

    fn run(self, worker: &Worker) -> Result<Shape> {
        let place = self.0.place(|| worker.job.check());
        survey(&place, &self.0.listing.files, &self.0.options()?, &std::env::temp_dir(), true)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LoadFiles {
    share: Share,
    shape: Shape,
    subset: Subset,
    target: Target,
    lane: u64,
}

impl Task for LoadFiles {
    const NAME: &str = "LoadFiles";
    /// With the notes on its files.
    type Output = (Vec<Block>, Vec<String>);

    fn run(self, worker: &Worker) -> Result<Self::Output> {
        let mut source = self.share.open(self.shape, || worker.job.check())?;
        let (plan, mut sink) =
            (LoadPlan::new(&source.schema(), &self.subset)?, Sink::new(worker, &self.target, self.lane));
        let wave = plan.wave(self.target.gathers());
        while let Some(batches) = source.read(&wave)? {
            worker.job.check()?;
            plan.apply(batches)?.iter().try_for_each(|batch| sink.push(batch))?;
        }
        Ok((sink.finish()?, source.notes()))
    }
}
