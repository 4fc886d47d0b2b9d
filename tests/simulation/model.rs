//! What each table should hold, and how many more losses it is promised to survive.

use std::collections::BTreeMap;

/// An id, a key and a value.
pub(crate) type Row = [i64; 3];

#[derive(Debug, Clone, Default)]
pub(crate) struct Table {
    pub rows: Vec<Row>,
    /// Whether the order of `rows` is promised.
    pub ordered: bool,
    pub repeated: bool,

    /// The workers that may yet fail. Below zero, a read may be a data loss, but never a wrong answer.
    pub spare: i64,
    /// What a power cut may return it to, after changes that were not synced. `None` is its absence.
    pub fallbacks: Vec<Option<Vec<Row>>>,
}

impl Table {
    pub(crate) fn at_risk(&self) -> bool {
        self.spare < 0
    }

    pub(crate) fn matches(&self, mut rows: Vec<Row>) -> bool {
        let mut expected = self.rows.clone();
        if !self.ordered {
            rows.sort_unstable();
            expected.sort_unstable();
        }
        rows == expected
    }
}

/// The client that owns a table, or `None` for global scope, and the table's name.
pub(crate) type Key = (Option<usize>, &'static str);

#[derive(Default)]
pub(crate) struct Model {
    pub tables: BTreeMap<Key, Table>,
    /// What each version held when it was last current, and how many earlier ones were kept then.
    pub versions: BTreeMap<u64, (Table, usize)>,
    /// The one saved table.
    pub file: Option<Table>,
    /// The global tables, as the latest backup has them.
    pub backup: BTreeMap<Key, Table>,
}

impl Model {
    pub(crate) fn global_tables(&self) -> BTreeMap<Key, Table> {
        self.tables.clone().into_iter().filter(|((owner, _), _)| owner.is_none()).collect()
    }

    /// A session's table shadows a global one.
    pub(crate) fn find(&self, client: usize, name: &'static str) -> Option<Key> {
        [(Some(client), name), (None, name)].into_iter().find(|key| self.tables.contains_key(key))
    }
}
