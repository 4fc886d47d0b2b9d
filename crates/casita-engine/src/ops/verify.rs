//! Compares the cache with the ledger, and mends it from copies.

use std::collections::BTreeMap;

use casita_catalog::Patience;
use casita_core::error::{Error, ErrorKind, Result, Subject};
use casita_core::ids::{TableId, WorkerId};
use casita_core::table::{Backing, Block, CacheFile, Home};
use casita_worker::files::CheckFiles;

use super::{commit_rehomed, copy_files};
use crate::Context;

#[derive(Debug, Clone, Default)]
pub struct Problem {
    pub worker: String,
    pub caslib: String,
    pub table: String,
    pub file: String,
    /// `missing`, `damaged` or `stray`.
    pub kind: &'static str,
    pub detail: String,
    pub repaired: bool,
}

pub fn verify(cx: &Context, repair: bool) -> Result<Vec<Problem>> {
    cx.session.clear_dead_sessions(Patience::Full)?;
    // They have no checksums, and are written again when they are next asked for.
    repair
        .then(|| cx.session.check_writable().and_then(|()| cx.attempt.write(|tx| tx.retire_matrices())))
        .transpose()?;
    cx.session.collect_garbage(None, Patience::Full)?;
    let mut problems = Vec::new();
    for table in cx.tables.every()? {
        problems.extend(cx.sub_job(|cx| verify_table(cx, table.id, repair))?);
    }
    let strays = strays(cx)?;
    let stray = |(worker, file): &(WorkerId, CacheFile)| Problem {
        worker: cx.workers.root().name_of(*worker).to_owned(),
        file: file.name.clone(),
        kind: "stray",
        detail: format!("{} bytes that no table has", file.bytes),
        repaired: repair && cx.session.remove(vec![(*worker, file.clone())]).is_ok(),
        ..Problem::default()
    };
    problems.extend(strays.iter().map(stray));
    Ok(problems)
}

fn verify_table(cx: &Context, id: TableId, repair: bool) -> Result<Vec<Problem>> {
    let Some((table, blocks)) = cx.tables.lease_kept_blocks(id)? else { return Ok(Vec::new()) };
    let mut backings: BTreeMap<WorkerId, Vec<Backing>> = BTreeMap::new();
    blocks
        .iter()
        .flat_map(|block| &block.homes)
        .for_each(|home| backings.entry(home.worker).or_default().push(home.backing.clone()));
    let checked = cx
        .workers
        .run(backings.iter().map(|(&worker, backings)| (worker, CheckFiles(backings.clone()))).collect())?;
    let mut verdicts: BTreeMap<_, _> =
        backings.into_keys().zip(checked.into_iter().map(Vec::into_iter)).collect();

    let ours = Problem {
        caslib: table.header.caslib.clone(),
        table: table.header.name.clone(),
        ..Problem::default()
    };
    let (mut problems, mut rehomed) = (Vec::new(), Vec::new());
    for block in &blocks {
        if block.homes.is_empty() && !table.dropped {
            let detail =
                format!("a block of {} rows was lost with its workers; load the table again", block.rows);
            problems.push(Problem { kind: "missing", detail, ..ours.clone() });
        }
        let mut verdict = |home: &Home| verdicts.get_mut(&home.worker)?.next()?.err();
        let faults: Vec<(&Home, Option<Error>)> =
            block.homes.iter().map(|home| (home, verdict(home))).collect();
        let sound = faults.iter().filter(|(_, fault)| fault.is_none()).map(|(home, _)| Home::clone(home));
        let source = Block { homes: sound.collect(), ..block.clone() };
        let mut homes = block.homes.clone();
        for (rank, (home, fault)) in faults.into_iter().enumerate() {
            let Some(fault) = fault else { continue };
            if fault.kind == ErrorKind::Unavailable {
                return Err(fault);
            }
            let repaired = repair && !source.homes.is_empty();
            if repaired {
                homes[rank] =
                    copy_files(cx.workers, &table.header.title(), &[(&source, home.worker)])?.remove(0);
            }
            let outlook =
                if source.homes.is_empty() { "; no sound copy is left, so load the table again" } else { "" };
            problems.push(Problem {
                worker: cx.workers.root().name_of(home.worker).to_owned(),
                file: match &home.backing {
                    Backing::Cache(file) => file.name.clone(),
                    Backing::Source(range) => range.path.display().to_string(),
                },
                kind: if fault.kind == ErrorKind::NotFound(Subject::File) { "missing" } else { "damaged" },
                detail: format!("{fault}{outlook}"),
                repaired,
                ..ours.clone()
            });
        }
        rehomed.extend((homes != block.homes).then_some((block, homes)));
    }
    commit_rehomed(cx, &table, rehomed)?;
    Ok(problems)
}

/// Files that are neither in the ledger, nor a running job's, nor another root's.
fn strays(cx: &Context) -> Result<Vec<(WorkerId, CacheFile)>> {
    let root = cx.workers.root();
    // Other roots may share the cache directories, unless those lie within this one.
    let is_shared = !root.settings.cache.is_empty() || !cx.workers.resources().share_machine;
    let is_foreign = |name: &str| name.split('-').count() == 5 && name.find('-') == Some(root.id.len());
    cx.session.strays(|name, job| job.is_some() || !(is_shared && is_foreign(name)))
}
