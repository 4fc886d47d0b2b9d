"""Shows that the simulation can fail: plants each bug in a copy of the source, and sees it caught."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parents[2]

# A file, its right code, and the wrong code that replaces it.
BUGS = {
    "A block is committed though its write failed": (
        "crates/casita-store/src/folders.rs",
        ".inspect_err(|_| drop(self.remove(&written)))?;",
        ".unwrap_or(0);",
    ),
    "A commit ignores a change of workers": (
        "crates/casita-engine/src/write/commit.rs",
        "tx.check_epoch(attempt.root().epoch)?;",
        "",
    ),
    "Files are removed while a reader has leased them": (
        "crates/casita-catalog/src/ledger.rs",
        "row.get(4)?..row.get(5)?",
        "0..0",
    ),
    "A dead session's files are left": (
        "crates/casita-engine/src/session/cleanup.rs",
        "self.sweep(&chore, &chore.ticket.root.session_prefix(session))?;",
        "",
    ),
    "Blocks are not synced": ("crates/casita-engine/src/write/commit.rs", "self.sync(&changes)?;", ""),
    "Blocks are synced, and their names are not": (
        "crates/casita-store/src/folders.rs",
        ".chain(folders())",
        "",
    ),
    "The catalog is not synced": ("crates/casita-catalog/src/database.rs", '"FULL"', '"NORMAL"'),
    "A saved table is not synced": (
        "crates/casita-engine/src/ops/save.rs",
        "file.sync()?;",
        "std::io::Write::flush(&mut file)?;",
    ),
    "Unsynced blocks are trusted after a restart": (
        "crates/casita-engine/src/session/recovery.rs",
        "tx.go_back_before(&table, &lost)?;",
        "",
    ),
    "A reader does not hold its version": (
        "crates/casita-engine/src/read/tables.rs",
        "self.0.session.lock.hold(tx, job, Hold::Version(entry.id, entry.version))",
        "Ok(())",
    ),
    "A running action's files are taken for strays": (
        "crates/casita-engine/src/session/attempt.rs",
        "session.lock.begin(id)?;",
        "",
    ),
    "A passing error counts as damage to a mapped file": (
        "crates/casita-engine/src/ops/mapped.rs",
        "error.kind == ErrorKind::Data",
        "error.kind != ErrorKind::Internal",
    ),
    "A backup keeps the tables of the one before": (
        "crates/casita-engine/src/ops/backup.rs",
        ".filter(is_current).map(Change::Drop)",
        ".filter(is_current).skip(1).map(Change::Drop)",
    ),
    "A file is removed though a clone or a version has it": (
        "crates/casita-engine/src/session/cleanup.rs",
        "|garbage| !garbage.is_shared",
        "|_| true",
    ),
}


def failing_seed(copy):
    """The first seed of the quick set to fail, if any does."""
    command = ["cargo", "test", "--release", "--test", "simulation"]
    # The Makefile's flags for a quick build.
    command += sys.argv[1:]
    # The dependencies are compiled there already.
    target = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")).absolute()
    options = {"cwd": copy, "env": os.environ | {"CARGO_TARGET_DIR": str(target)}, "text": True}
    subprocess.run([*command, "--no-run", "--quiet"], check=True, **options)
    ran = subprocess.run([*command, "every_seed", "--", "--nocapture"], capture_output=True, **options)
    return min(map(int, re.findall(r"CASITA_SEED=(\d+)", ran.stderr)), default=None)


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("crates", "src", "tests"):
            shutil.copytree(PROJECT / name, copy / name)
        for name in ("Cargo.lock", "build.rs", "README.md"):
            shutil.copy(PROJECT / name, copy)
        # Under another version, no crate of the copy can be taken for the checkout's own build of it.
        manifest = (PROJECT / "Cargo.toml").read_text().replace('"cdylib", ', "")
        (copy / "Cargo.toml").write_text(re.sub(r'(?m)^version = ".*"', 'version = "0.0.0"', manifest))
        for bug, (name, right, wrong) in BUGS.items():
            source = (PROJECT / name).read_text()
            (copy / name).write_text(source.replace(right, wrong))
            seed = failing_seed(copy)
            (copy / name).write_text(source)
            print(f"{bug}:", "NOT CAUGHT" if seed is None else f"caught by seed {seed}", flush=True)
            missed += seed is None
    sys.exit(missed)


if __name__ == "__main__":
    main()
