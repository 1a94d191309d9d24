//! From a table or a folder to a cohort: visits, their scans, their labels, and what is left out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::columns::Labelled;
use super::finder::Finder;
use super::values::{self, plain};
use super::visit::{self, Lack, Visit};
use super::{Cohort, Layout, MISSING_FILE, Member, Options, Role, Task, adni, by_reason, folders, progression};
use crate::base::{InFile, Progress, Result, folder_of};
use crate::fail;

const MOST_CLASSES: usize = 100;

/// A path as a table gives it: from the folder of scans, or from the table's own, perhaps as Windows writes it.
fn given_scan(cell: &str, folders: [&Path; 2]) -> Result<PathBuf, Lack> {
    if cell.is_empty() {
        return Err(("it has no path", String::new()));
    }
    let spellings = [cell.to_owned(), cell.replace('\\', "/")];
    let mut paths = folders.iter().flat_map(|folder| spellings.iter().map(move |spelling| folder.join(spelling)));
    paths.find(|path| path.exists()).ok_or_else(|| {
        let advice = if cell.contains(char::REPLACEMENT_CHARACTER) { " (save the table as CSV UTF-8)" } else { "" };
        (MISSING_FILE, format!("{}{advice}", folders[0].join(cell).display()))
    })
}

/// A row about a person becomes one for each of their sessions, from BIDS's table of them or from their scans.
fn with_sessions(visit: Visit, root: &Path, finder: &Finder, options: &Options, is_dated: bool) -> Result<Vec<Visit>> {
    if visit.get(Role::Session).is_some() || visit.get(Role::Image).is_some() {
        return Ok(vec![visit]);
    }
    let mut sessions = match folders::sessions_table(root, &visit.subject) {
        Some(path) => {
            let table = Arc::new(Labelled::read(&path, options)?);
            let mut sessions = Visit::all_in(&table, Some(&visit.subject));
            is_dated.then(|| visit::read_dates(&mut sessions, &table, options)).transpose()?;
            sessions
        }
        None if visit.rows[0].0.layout == Layout::Oasis1 => Vec::new(),
        None => finder.sessions_of(&visit.person).map(|scan| Visit::new(&visit.subject, &scan.session)).collect(),
    };
    sessions.iter_mut().for_each(|session| session.rows.extend(visit.rows.clone()));
    Ok(if sessions.is_empty() { vec![visit] } else { sessions })
}

impl Cohort {
    /// `task` overrides that of the options. `wants_warped` is for a recipe that takes Clinica's warped scans.
    pub fn read(options: &Options, task: Option<&Task>, wants_warped: bool, progress: &Progress) -> Result<Self> {
        let path = &options.cohort;
        let task = task.cloned().map(Ok).or(options.task.as_deref().map(Task::named)).transpose()?;
        let attempt = || {
            progress.report("Reading the cohort", 0.0)?;
            let table = match std::fs::metadata(path)?.is_dir() {
                true => folders::table_of(path, options)?,
                false => Some(Labelled::read(path, options)?),
            };
            let mut cohort = Self {
                path: path.clone(),
                layout: table.as_ref().map_or(Layout::ClassFolders, |table| table.layout),
                columns: Vec::new(),
                roles: BTreeMap::new(),
                labels: BTreeMap::new(),
                classes: Vec::new(),
                members: Vec::new(),
                omissions: Vec::new(),
                notes: Vec::new(),
            };
            let visits = match table {
                Some(table) => cohort.visits_of(&Arc::new(table), options, task.as_ref(), wants_warped, progress)?,
                None => {
                    let limit = "Subjects are taken from file names, so one person under two names cannot be detected.";
                    cohort.notes.push(limit.into());
                    let unused = folders::tables_in(path).into_iter();
                    cohort.notes.extend(unused.map(|table| {
                        format!("{} has no known subject and label columns, and is not used.", table.display())
                    }));
                    folders::by_class(path, progress)?
                }
            };
            cohort.take_columns(&visits);
            cohort.admit(visits, options, task)?;
            Ok::<_, crate::base::Error>(cohort)
        };
        attempt().in_file(path)
    }

    fn visits_of(
        &mut self,
        table: &Arc<Labelled>,
        options: &Options,
        task: Option<&Task>,
        wants_warped: bool,
        progress: &Progress,
    ) -> Result<Vec<Visit>> {
        let (beside, mut visits) = (folder_of(&table.table.path), Visit::all_in(table, None));
        let root = options.scans.as_deref().unwrap_or(beside);
        std::fs::read_dir(root).in_file(root)?;
        // Elsewhere dates decide nothing, so how they are written cannot matter.
        let is_adni = matches!(table.layout, Layout::Adnimerge | Layout::AdniList);
        let is_dated = is_adni || options.baseline_only || task.is_some_and(Task::is_progression);
        if is_dated {
            visit::read_dates(&mut visits, table, options)?;
        }
        if table.roles.contains_key(&Role::Path) {
            for visit in &mut visits {
                visit.scan = visit.get(Role::Path).map(|cell| given_scan(cell, [root, beside]));
            }
            visit::mark_baselines(&mut visits);
            return Ok(visits);
        }
        let finder = Finder::new(root, wants_warped, progress)?;
        let of_row = |visit| with_sessions(visit, root, &finder, options, is_dated);
        let mut visits = visits.into_iter().map(of_row).collect::<Result<Vec<_>>>()?.concat();
        visit::mark_baselines(&mut visits);
        if table.layout == Layout::Adnimerge {
            let lists = adni::download_lists(table, options)?;
            if !lists.is_empty() {
                self.omissions = adni::join(&mut visits, &lists, &finder, options)?;
                self.notes.extend(lists.iter().map(|list| format!("Images are from {}.", list.table.path.display())));
                return Ok(visits);
            }
            self.notes.push("No download list was found beside ADNIMERGE; name one with --images.".into());
        } else if table.layout == Layout::AdniList {
            self.notes.push("A download list labels only baseline scans. To use follow-ups, give ADNIMERGE.".into());
        }
        for own in visit::by_person(&visits) {
            own.iter().for_each(|&at| visits[at].scan = Some(finder.find(&visits[at], own.len() == 1)));
        }
        let mut owners = HashMap::<PathBuf, HashSet<String>>::new();
        for (visit, path) in visits.iter().filter_map(|visit| Some((visit, visit.scan.clone()?.ok()?))) {
            owners.entry(path).or_default().insert(visit.person.clone());
        }
        for visit in &mut visits {
            if let Some(Ok(path)) = visit.scan.take_if(|scan| scan.as_ref().is_ok_and(|path| owners[path].len() > 1)) {
                visit.scan = Some(Err(("its scan's name fits another subject too", path.display().to_string())));
            }
        }
        let mut unclaimed: Vec<_> = finder.bids_scans().filter(|scan| !owners.contains_key(&scan.path)).collect();
        unclaimed.sort_by_key(|scan| &scan.path);
        self.omissions.extend(unclaimed.into_iter().map(|scan| {
            let visit = Visit { scan: Some(Ok(scan.path.clone())), ..Visit::new(&scan.subject, &scan.session) };
            visit.omitted(("the scan has no row in the table", String::new()))
        }));
        Ok(visits)
    }

    fn take_columns(&mut self, visits: &[Visit]) {
        let mut seen = HashSet::new();
        for (source, _) in
            visits.iter().flat_map(|visit| &visit.rows).filter(|(source, _)| seen.insert(Arc::as_ptr(source)))
        {
            for column in source.table.columns.iter().filter(|column| !column.is_empty()) {
                if !self.columns.contains(column) {
                    self.columns.push(column.clone());
                }
            }
            for (role, &column) in &source.roles {
                self.roles.entry(*role).or_insert_with(|| source.table.columns[column].clone());
            }
        }
    }

    fn admit(&mut self, mut visits: Vec<Visit>, options: &Options, task: Option<Task>) -> Result<()> {
        let renamed =
            options.labels.iter().map(|(label, class)| (label.trim().to_lowercase(), class.trim().into())).collect();
        visits.iter_mut().for_each(|visit| visit.read_label(&renamed));
        let is_given = |visit: &Visit| visit.label.as_ref().is_ok_and(|label| plain(label) == "pmci");
        if task.as_ref().is_some_and(Task::is_progression) && !visits.iter().any(is_given) {
            progression::derive(&mut visits);
        }
        let filters: Vec<_> = options.filter.iter().map(|(column, wanted)| (column, plain(column), wanted)).collect();
        let usable = |visit: &Visit| -> Result<(PathBuf, String), Lack> {
            for (column, name, wanted) in &filters {
                let cell = visit.named(name).unwrap_or_default();
                if !wanted.admits(cell) {
                    return Err((
                        visit::FILTERED,
                        format!("{column} is {}", if cell.is_empty() { "empty" } else { cell }),
                    ));
                }
            }
            match () {
                () if visit.subject.is_empty() => Err(("it has no subject", String::new())),
                () if options.baseline_only && !visit.is_baseline => {
                    Err(("it is not a baseline visit", visit.session.clone()))
                }
                () => visit.label.clone().and_then(|label| {
                    Ok((visit.scan.clone().unwrap_or(Err(("it has no scan", String::new())))?, label))
                }),
            }
        };
        let outcomes: Vec<_> = visits.iter().map(usable).collect();
        let task = task.unwrap_or_else(|| Task::of_labels(outcomes.iter().flatten().map(|(_, label)| label.as_str())));
        if task.classes.len() > MOST_CLASSES {
            fail!(
                "its label column has {} different values, and the limit is {MOST_CLASSES} classes",
                task.classes.len()
            );
        }
        let mut classes_of = HashMap::<_, HashSet<usize>>::new();
        let classed = |(visit, outcome): (&Visit, Result<(PathBuf, String), Lack>)| {
            let (path, label) = outcome?;
            let class = task.class_of(&label).ok_or(("its label is not one of the task's classes", label))?;
            classes_of.entry((visit.person.clone(), path.clone())).or_default().insert(class);
            Ok((path, class))
        };
        let outcomes: Vec<Result<_, Lack>> = visits.iter().zip(outcomes).map(classed).collect();
        let mut taken = HashSet::new();
        for (visit, outcome) in visits.iter().zip(outcomes) {
            self.note_label(visit, &task);
            let once = outcome.and_then(|(path, class)| match (visit.person.clone(), path.clone()) {
                key if classes_of[&key].len() > 1 => {
                    Err(("another row gives its scan a different label", path.display().to_string()))
                }
                key if !taken.insert(key.clone()) => Err(("its scan is in an earlier row", path.display().to_string())),
                _ => Ok((path, class)),
            });
            match once {
                Ok((path, class)) => self.members.push(Member {
                    subject: visit.subject.clone(),
                    person: visit.person.clone(),
                    session: visit.session.clone(),
                    path,
                    class,
                    age: visit.age(),
                    sex: values::sex(visit.get(Role::Sex).unwrap_or_default()),
                    given_split: visit.get(Role::Split).unwrap_or_default().into(),
                    rows: visit.rows.clone(),
                }),
                Err(lack) => self.omissions.push(visit.omitted(lack)),
            }
        }
        for (class, name) in task.classes.iter().enumerate() {
            if let count @ 1..3 = super::people(self.members.iter().filter(|member| member.class == class)) {
                self.notes.push(format!("The class {name} has only {count} of the subjects; check how it is spelled."));
            }
        }
        let is_unread =
            |visit: &&Visit| visit.get(Role::Age).is_some_and(|age| !age.is_empty() && values::age(age).is_none());
        if let Some((source, row)) = visits.iter().find(is_unread).and_then(|visit| visit.rows.first()) {
            self.notes.push(format!(
                "Some ages are not a number of years, and are not used; the first is at {}.",
                source.table.place(*row)
            ));
        }
        self.classes = task.classes;
        Ok(())
    }

    /// One value may give several classes, as `Converted` does.
    fn note_label(&mut self, visit: &Visit, task: &Task) {
        if visit.written.is_empty() || self.labels.len() > 4 * MOST_CLASSES {
            return;
        }
        let read_as = self.labels.entry(visit.written.clone()).or_default();
        let class = visit.label.as_ref().ok().and_then(|label| task.class_of(label)).map(|class| &task.classes[class]);
        if let Some(class) = class.filter(|class| !read_as.split(" or ").any(|known| known == *class)) {
            *read_as = if read_as.is_empty() { class.clone() } else { format!("{read_as} or {class}") };
        }
    }

    /// Fails, with the likeliest cause, unless it has the columns that were asked for and some scan with a label.
    pub fn check(&self, options: &Options) -> Result<()> {
        let attempt = || {
            let has =
                |name: &&String| name.is_empty() || self.columns.iter().any(|column| plain(column) == plain(name));
            let columns = self.columns.join(", ");
            if self.layout != Layout::ClassFolders && self.columns.is_empty() {
                fail!("it has a header and no rows");
            }
            if let Some(name) = options.columns.values().chain(options.filter.keys()).find(|name| !has(name)) {
                fail!("it has no column {name}; it has {columns}");
            }
            for (role, usual) in [(Role::Subject, "participant_id"), (Role::Label, "diagnosis")] {
                if self.layout != Layout::ClassFolders && !self.roles.contains_key(&role) {
                    let role = role.name();
                    fail!(
                        "it has no {usual} column; say which of {columns} is the {role}, with --set data.columns.{role}=NAME"
                    );
                }
            }
            match by_reason(&self.omissions).first().filter(|_| self.members.is_empty()) {
                Some((count, first)) => {
                    fail!(
                        "no row has both a scan and a label; for {count} of them, {} (the first: {first})",
                        first.reason
                    )
                }
                None => Ok(()),
            }
        };
        attempt().in_file(&self.path)
    }
}
