//! SQL on loaded tables.

mod exec_direct;
mod spill;
mod stages;
mod task;
mod views;
mod writes;

use casita_engine::registry::{ActionSet, served};

pub use views::read_view;

/// Planning recurses, and a query can nest only as deep as it is long. The caller's stack may be small.
fn with_stack_for<T>(query: &str, work: impl FnOnce() -> T) -> T {
    const A_BYTE: usize = 16 << 10;
    let stack = (query.len() * A_BYTE).clamp(2 << 20, 128 << 20);
    stacker::maybe_grow(stack, stack, work)
}

pub static SET: ActionSet = ActionSet {
    name: "fedSql",
    description: "SQL on loaded tables.",
    actions: &[served::<exec_direct::ExecDirect>("execDirect")],
    tasks: &[casita_worker::task::<task::RunFragment>()],
};
