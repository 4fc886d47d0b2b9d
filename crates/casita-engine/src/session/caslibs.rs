//! The caslibs that a session sees.

use casita_catalog::caslibs::PERSONAL;
use casita_catalog::{Caslib, Tx};
use casita_core::error::{Error, Result};

use super::attempt::Attempt;
use crate::connector::{Connector, NewCaslib, Permission};
use crate::read::spec::unless_blank;

/// Finds, adds and drops caslibs, and gives each its connector.
#[derive(Clone, Copy)]
pub struct Caslibs<'a>(pub(crate) &'a Attempt<'a>);

impl Caslibs<'_> {
    /// The named caslib, else the active one.
    pub fn get(self, wanted: &Option<String>) -> Result<Caslib> {
        self.0.read(|tx| self.get_in(tx, wanted))
    }

    pub(crate) fn get_in(self, tx: &Tx, wanted: &Option<String>) -> Result<Caslib> {
        if let Some(wanted) = unless_blank(wanted) {
            return tx.caslib(self.0.session.id, &wanted);
        }
        let active = self.0.session.options.lock().caslib.clone();
        // Another session may have dropped it.
        tx.find_caslib(self.0.session.id, &active)?.map_or_else(|| tx.caslib(self.0.session.id, PERSONAL), Ok)
    }

    pub fn find(self, name: &str) -> Result<Option<Caslib>> {
        self.0.read(|tx| tx.find_caslib(self.0.session.id, name))
    }

    pub fn list(self) -> Result<Vec<Caslib>> {
        self.0.read(|tx| tx.caslibs(self.0.session.id))
    }

    pub fn connector(self, caslib: &Caslib) -> Result<&'static dyn Connector> {
        self.0.session.registry.connector(&caslib.source.src_type)
    }

    /// A read-only session may change only its own caslibs and their files.
    pub fn check_writable(self, caslib: &Caslib) -> Result<()> {
        if caslib.is_global() { self.0.session.check_writable() } else { Ok(()) }
    }

    /// Its connector settles its `path`, from the one that was typed.
    pub fn add(
        self,
        mut caslib: Caslib,
        path: Option<&str>,
        create_directory: bool,
        permission: Option<Permission>,
    ) -> Result<Caslib> {
        let (session, connector) = (self.0.session, self.connector(&caslib)?);
        if let Some(confinement) = session.confinement() {
            confinement.check_directory(path.filter(|_| connector.capabilities().plain_files))?;
        }
        let check_free = |tx: &Tx, name: &str| match tx.find_caslib(session.id, name)? {
            Some(old) => Err(Error::conflict(format!(
                "The caslib {} already exists. Drop it with table.dropCaslib, or choose another name.",
                old.name
            ))),
            None => Ok(()),
        };
        self.check_writable(&caslib)?;
        self.0.read(|tx| check_free(tx, &caslib.name))?;
        caslib.path = connector.locate(&NewCaslib {
            root: &session.root,
            caslib: &caslib,
            path,
            create_directory,
            permission,
        })?;
        self.0.transaction(caslib.is_global(), |tx| {
            check_free(tx, &caslib.name).and_then(|()| tx.add_caslib(&caslib))
        })?;
        Ok(caslib)
    }

    /// Drops its tables too.
    pub fn remove(self, name: &str) -> Result<Caslib> {
        let is_global = self.find(name)?.is_some_and(|caslib| caslib.is_global());
        is_global.then(|| self.0.session.check_writable()).transpose()?;
        let actor = self.0.actor();
        self.0.transaction(is_global, |tx| {
            let caslib = tx.caslib(self.0.session.id, name)?;
            if caslib.built_in {
                let name = caslib.name;
                return Err(Error::parameter(format!(
                    "The caslib {name} is built in. Drop its tables instead."
                )));
            }
            tx.drop_caslib(&caslib, &actor).map(|()| caslib)
        })
    }
}
