//! Lays the sources of settings over each other.

use std::path::Path;

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};
use trpo_env::{Factory, Spec};
use trpo_report::{FORMAT_VERSION, flatten};

use super::environment::find_task;
use super::table::{insert, unquoted};
use super::{EnvSettings, Settings, schema};
use crate::error::usage;
use crate::{Error, TrainedPolicy};

const PRESETS: &str = include_str!("../../presets.toml");

/// Settings as they were given. Later ones win.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    entries: Vec<Entry>,
    skip_preset: bool,
    any_environment: bool,
    copies: Option<usize>,
}

#[derive(Clone, Debug)]
struct Entry {
    key: String,
    value: Value,
    /// Put before an error about this entry: its file and line, if it has them.
    origin: String,
    /// Whether a run wrote it into its config.toml.
    stored: bool,
}

impl Entry {
    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        usage(format!("{}{cause}", self.origin))
    }

    fn text(&self) -> String {
        unquoted(&self.value)
    }
}

impl Sources {
    /// Adds a TOML file.
    pub fn file(&mut self, path: &Path) -> Result<(), Error> {
        let refuse = |cause: &dyn std::fmt::Display| usage(format!("{}: {cause}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| refuse(&error))?;
        let text = trpo_report::settings_text(&bytes);
        let table: Table = text.parse().map_err(|error| refuse(&error))?;
        let spans = DeTable::parse(&text).map_err(|error| refuse(&error))?;
        let stored = table.contains_key("format_version");
        for (key, value) in flatten(table) {
            let before = &text[..position(spans.get_ref(), &key).unwrap_or(0)];
            let origin = format!("{}: line {}: ", path.display(), before.matches('\n').count() + 1);
            let entry = Entry { key, value, origin, stored };
            match (entry.key.as_str(), &entry.value) {
                ("format_version", Value::Integer(FORMAT_VERSION)) => {}
                ("format_version", other) => {
                    return Err(entry.refuse(format_args!(
                        "its format_version is {other}, and this trpo reads only the number {FORMAT_VERSION}"
                    )));
                }
                _ => self.entries.push(entry),
            }
        }
        Ok(())
    }

    /// Adds one setting. `value` is TOML, and a word needs no quotes.
    pub fn set(&mut self, key: &str, value: &str) {
        self.push(key.trim(), value.trim().parse().unwrap_or_else(|_| value.trim().into()));
    }

    /// The same sources with one more setting.
    pub(crate) fn with(mut self, key: &str, value: &str) -> Self {
        self.set(key, value);
        self
    }

    /// Adds one setting whose value is this very text, such as a path.
    pub fn set_text(&mut self, key: &str, text: &str) {
        self.push(key, text.into());
    }

    /// Leaves the environment's preset out.
    pub fn skip_preset(&mut self) {
        self.skip_preset = true;
    }

    /// Accepts an id that is not built in, with any arguments, for a [`Registry`](super::Registry) to find.
    pub fn allow_any_environment(&mut self) {
        self.any_environment = true;
    }

    /// Shares the default batch among this many environments, because there are no others.
    pub fn fix_copies(&mut self, copies: usize) {
        self.copies = Some(copies);
    }

    /// The checked settings of a run. Under these sources lie the policy
    /// in `policy.from`, if there is one, then the environment's preset, then the defaults, which suit a built-in
    /// environment's spaces.
    pub fn resolve(&self) -> Result<Settings, Error> {
        let draft = self.lay_over_preset(None)?;
        self.refuse_unused(&draft, &[])?;
        self.lay_over_preset(draft.env.find(None).ok().as_ref().map(Factory::spec))
    }

    /// The same for any environment that `find` gives, and that environment.
    pub fn resolve_with(
        &self,
        find: impl Fn(&EnvSettings) -> Result<Factory, Error>,
    ) -> Result<(Settings, Factory), Error> {
        Self::resolve_all(std::slice::from_ref(self), find).map(|mut all| all.remove(0))
    }

    /// These sources laid over other settings, and checked. This serves any environment.
    pub fn resolve_over(&self, base: &Settings) -> Result<Settings, Error> {
        let settings = self.lay_over(base)?;
        self.refuse_unused(&settings, &[])?;
        Ok(settings)
    }

    /// The settings of several runs, where whatever was given must be used by at least one.
    pub(crate) fn resolve_all(
        all: &[Self],
        find: impl Fn(&EnvSettings) -> Result<Factory, Error>,
    ) -> Result<Vec<(Settings, Factory)>, Error> {
        // Mistakes first, since an environment can be slow to make. Which ones there are does not depend on it.
        let drafts: Vec<_> =
            all.iter().map(|sources| sources.lay_over_preset(None)).collect::<Result<_, _>>()?;
        all.iter().zip(&drafts).try_for_each(|(sources, draft)| sources.refuse_unused(draft, &drafts))?;
        let suit = |(sources, draft): (&Self, &Settings)| {
            let environment = find(&draft.env)?;
            Ok((sources.lay_over_preset(Some(environment.spec()))?, environment))
        };
        all.iter().zip(&drafts).map(suit).collect()
    }

    fn refuse_unused(&self, settings: &Settings, others: &[Settings]) -> Result<(), Error> {
        for entry in &self.entries {
            let Some(cause) = settings.ruled_out_by(&entry.key) else { continue };
            // An earlier run's settings may be taken over for another method.
            let overruled = entry.stored
                && [cause, "rollout.sampling"]
                    .iter()
                    .any(|key| self.last(key).is_some_and(|choice| !choice.stored));
            if !overruled && others.iter().all(|other| other.ruled_out_by(&entry.key).is_some()) {
                return Err(entry.refuse(settings.why_unused(&entry.key, cause)?));
            }
        }
        Ok(())
    }

    fn lay_over_preset(&self, spec: Option<&Spec>) -> Result<Settings, Error> {
        let saved = self.saved_policy()?;
        let mut settings = self.defaults(saved.as_ref(), spec)?;
        if let Some(preset) = self.preset(&settings.env.id)? {
            settings = preset.lay_over(&settings)?;
        }
        self.copies.iter().for_each(|&copies| settings.rollout.share_among(copies));
        if let Some(saved) = saved {
            // In a file it is harmless, since every config.toml has one.
            if self.names("policy.initial_std") {
                return Err(usage(
                    "`policy.initial_std` is for a new policy, and the one in `policy.from` keeps its own σ",
                ));
            }
            saved.describe(&mut settings);
            if saved.env.id == settings.env.id {
                settings.env = saved.env;
            }
        }
        let mut given = self.clone();
        given.entries.retain(|entry| !self.is_outdated(entry));
        given.set_text("env.id", &settings.env.id);
        if settings.env.task().is_none() {
            let arguments = given.entries.iter().filter_map(|entry| entry.key.strip_prefix("env."));
            let own = arguments.filter(|&name| name != "id" && name != "max_episode_steps");
            settings.env.arguments.extend(own.map(|name| (name.to_owned(), Value::from(false))));
        }
        given.lay_over(&settings)
    }

    /// The policy in `policy.from`.
    fn saved_policy(&self) -> Result<Option<TrainedPolicy>, Error> {
        let load = |entry: &Entry| {
            TrainedPolicy::load(entry.text()).map_err(|error| match error {
                Error::Usage(cause) => entry.refuse(format_args!("`policy.from`: {cause}")),
                other => other,
            })
        };
        self.last("policy.from").filter(|entry| entry.text() != "unset").map(load).transpose()
    }

    /// The defaults, on the environment that is named or else on the saved policy's.
    fn defaults(&self, saved: Option<&TrainedPolicy>, spec: Option<&Spec>) -> Result<Settings, Error> {
        let mut settings = match spec {
            _ if !self.is_trpo() => Settings::plain(),
            Some(spec) => Settings::for_spaces(spec),
            None => Settings::default(),
        };
        let stored = || self.entries.iter().filter(|entry| entry.stored);
        if stored().next().is_some() && stored().all(|entry| entry.key != "eval.deliver") {
            settings.as_in_first_release();
        }
        let named = self.last("env.id");
        let name =
            named.map_or_else(|| saved.map_or(&settings.env, TrainedPolicy::env).id.clone(), Entry::text);
        (settings.env.id, settings.env.arguments) = match find_task(&name) {
            Ok(task) => (task.id.to_owned(), Table::try_from(task.default_arguments()).map_err(usage)?),
            Err(_) if self.any_environment => (name, Table::new()),
            Err(error) => return Err(named.map_or_else(|| usage(&error), |entry| entry.refuse(&error))),
        };
        Ok(settings)
    }

    /// This environment's preset, if it has one and that is wanted.
    fn preset(&self, id: &str) -> Result<Option<Self>, Error> {
        let mut presets: Table = PRESETS.parse().map_err(usage)?;
        let Some(Value::Table(mut table)) =
            presets.remove(id.trim_start_matches("ale_py:")).filter(|_| !self.skip_preset)
        else {
            return Ok(None);
        };
        // Each method brings its own defaults, and these values were chosen for TRPO.
        if !self.is_trpo() {
            table.remove("update");
        }
        let mut preset = Self::default();
        flatten(table).into_iter().for_each(|(key, value)| preset.push(&key, value));
        Ok(Some(preset))
    }

    fn is_trpo(&self) -> bool {
        self.last("update.method").is_none_or(|method| method.text().eq_ignore_ascii_case("trpo"))
    }

    /// Whether an earlier run chose this value under a choice that has now been made otherwise.
    fn is_outdated(&self, entry: &Entry) -> bool {
        let choice = match entry.key.as_str() {
            "vine.steps" | "rollout.episodes" => "critic.enabled",
            "update.method" => return false,
            key if key.starts_with("update.") => "update.method",
            _ => return false,
        };
        let before = self.entries.iter().rfind(|entry| entry.stored && entry.key == choice);
        entry.stored
            && before
                .zip(self.last(choice))
                .is_some_and(|(before, now)| !before.text().eq_ignore_ascii_case(&now.text()))
    }

    fn lay_over(&self, base: &Settings) -> Result<Settings, Error> {
        let (keys, mut table) = (schema::keys(&base.env), Table::try_from(base).map_err(usage)?);
        for entry in &self.entries {
            let known = keys.iter().find(|known| known.name == entry.key);
            let known = known.ok_or_else(|| entry.refuse(schema::unknown(&entry.key, &base.env)))?;
            let value = (!known.is_unset_by(&entry.value)).then(|| known.accept(&entry.value)).transpose();
            insert(&mut table, &entry.key, value.map_err(|cause| entry.refuse(cause))?);
        }
        let settings: Settings = table.try_into().map_err(usage)?;
        settings.validate().map_err(|error| {
            // Each of these messages begins with its key.
            let entry = error.to_string().split('`').nth(1).and_then(|key| self.last(key));
            entry.map_or_else(|| usage(&error), |entry| entry.refuse(&error))
        })?;
        settings.without_unused()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.last(key).is_some()
    }

    /// Whether this key was given by itself, and not in a file.
    pub(crate) fn names(&self, key: &str) -> bool {
        self.last(key).is_some_and(|entry| entry.origin.is_empty())
    }

    fn push(&mut self, key: &str, value: Value) {
        self.entries.push(Entry { key: key.to_owned(), value, origin: String::new(), stored: false });
    }

    fn last(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.key == key)
    }
}

/// Where in its file a dotted key is written.
fn position(table: &DeTable, key: &str) -> Option<usize> {
    table.iter().find_map(|(name, value)| {
        match (key.strip_prefix(name.get_ref().as_ref())?, value.get_ref()) {
            ("", _) => Some(name.span().start),
            (rest, DeValue::Table(section)) => position(section, rest.strip_prefix('.')?),
            _ => None,
        }
    })
}
